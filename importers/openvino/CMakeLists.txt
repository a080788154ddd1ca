pkg_check_modules(expat REQUIRED IMPORTED_TARGET GLOBAL expat)
target_link_libraries(qrt_importers PUBLIC PkgConfig::expat)
