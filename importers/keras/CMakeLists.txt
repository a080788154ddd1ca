pkg_search_module(hdf5 REQUIRED IMPORTED_TARGET GLOBAL hdf5-serial hdf5)
target_link_libraries(qrt_importers PUBLIC PkgConfig::hdf5)
