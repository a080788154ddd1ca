/* NumPy's .npz files: zip files of named .npy arrays. */
#ifndef QRT_IMPORTERS_DATA_NPZ_H
#define QRT_IMPORTERS_DATA_NPZ_H

#include "importers/data/stored.h"
#include "importers/data/text.h"

struct npz {
    struct region *region;
    struct zip *zip;
    struct texts names; /* Without ".npy". */
};

bool qrt_npz_open(struct region *region, struct bytes bytes, struct npz *npz, qrt_error *error);

/* Unpacks array number `index` into a mapped file. */
bool qrt_npz_read(const struct npz *npz, int index, struct stored *stored, qrt_error *error);

/* `arrays` has one for each name. The same arrays always give the same bytes. */
bool qrt_npz_encode(struct region *region, struct texts names, const struct array *arrays,
                    struct bytes *bytes, qrt_error *error);

#endif
