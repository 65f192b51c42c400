"""Times suture beside other libraries, or beside another build of itself. Run it with `./dev bench`."""
