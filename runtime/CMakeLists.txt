suture_layer(suture_runtime PUBLIC suture_ir Threads::Threads)
