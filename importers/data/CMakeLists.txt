pkg_check_modules(data_formats REQUIRED IMPORTED_TARGET GLOBAL libjpeg libpng libzip yaml-0.1 zlib)
target_link_libraries(qrt_importers PUBLIC PkgConfig::data_formats)
qrt_add_messages(qrt_importers example)
