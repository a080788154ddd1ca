/* Decoding JPEG, PNG and BMP files to upright pixels of 8 bits: grey or RGB. Alpha is dropped. */
#ifndef QRT_IMPORTERS_DATA_IMAGE_H
#define QRT_IMPORTERS_DATA_IMAGE_H

#include "importers/file.h"

bool qrt_is_image(struct bytes bytes);

/* The pixels live in `region`. */
bool qrt_image_decode(struct region *region, struct bytes bytes, qrt_image *image,
                      qrt_error *error);

/* For the decoders. */

struct decoding {
    struct region *region;
    struct bytes file;
    qrt_image image;
    struct bytes exif; /* From its TIFF header on, if the file has any. */
};

/* Gives the image dense, zeroed pixels, and returns them; or NULL for an absurd size. */
uint8_t *qrt_image_allocate(struct decoding *decoding, size_t width, size_t height, size_t channels,
                            qrt_error *error);

bool qrt_jpeg_decode(struct decoding *decoding, qrt_error *error);
bool qrt_png_decode(struct decoding *decoding, qrt_error *error);
bool qrt_is_bmp(struct bytes bytes);
bool qrt_bmp_decode(struct decoding *decoding, qrt_error *error);

#endif
