/* The protocol's inference request and response, with its extension for binary tensors. */
#ifndef SERVER_INFER_H
#define SERVER_INFER_H

#include "model.h"
#include "tensor.h"

/* A body: JSON, and then the data of its binary tensors. */
struct message {
    struct bytes body;
    size_t json_size;
};

/* The response's body is from malloc, also after a failure. QRT_BAD_OPTION blames the request. */
bool infer(struct model *model, struct message request, struct message *response, qrt_error *error);

#endif
