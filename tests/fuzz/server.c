#include "examples/server/infer.h"
#include "tests/fuzz/programs.h"

#include <stdlib.h>
#include <string.h>

bool serve_request(const uint8_t *body, size_t size, qrt_error *error) {
    struct model model = {"model", PROGRAMS_PLAN, .contexts = 1, .threads = 1,
                          .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!model_load(&model, error))
        abort();
    const uint8_t *newline = memchr(body, '\n', size);
    struct message request = {{memcpy(malloc(size), body, size), size},
                              newline ? (size_t)(newline + 1 - body) : size};
    struct message response = {0};
    bool done = infer(&model, request, &response, error);
    free(request.body.data);
    free(response.body.data);
    model_unload(&model);
    return done;
}
