/* Tensors, as the Open Inference Protocol spells them. */
#ifndef SERVER_TENSOR_H
#define SERVER_TENSOR_H

#include <qrt/qrt.h>

#include <jansson.h>

struct tensor {
    const char *name;
    qrt_type type;
    qrt_shape shape;
    void *data; /* From malloc. */
};

struct bytes {
    char *data;
    size_t size;
};

bool tensor_allocate(struct tensor *tensor, qrt_error *error);

/* Fills a named tensor from one of a request's inputs. Binary data is taken from the front of
 * `binary`. No more is allocated than the request has data for. */
bool tensor_read(struct tensor *tensor, const json_t *input, struct bytes *binary,
                 qrt_error *error);

/* Its name, datatype and shape, and its elements as a flat array. NULL when out of memory. */
json_t *tensor_describe(const struct tensor *tensor);
json_t *tensor_elements(const struct tensor *tensor);

#endif
