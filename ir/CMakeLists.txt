suture_layer(suture_ir PUBLIC absl::strings absl::str_format absl::statusor absl::flat_hash_map absl::flat_hash_set
                              absl::inlined_vector absl::function_ref absl::span absl::node_hash_map)
