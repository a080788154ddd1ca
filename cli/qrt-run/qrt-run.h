/* qrt-run: runs a plan once, with nothing but libqrt and the C library. */
#ifndef QRT_CLI_QRT_RUN_H
#define QRT_CLI_QRT_RUN_H

#include <qrt/qrt.h>

#include <stdio.h>

/* An input or output of the plan. `data` is from malloc. */
struct tensor {
    const qrt_port *port;
    qrt_shape shape;
    void *data;
};

/* A whole file, followed by a NUL. */
struct file {
    unsigned char *bytes;
    size_t size;
};

/* Sets the error's message, and is false. */
#define fail(error, ...) (set_error(error, __VA_ARGS__), false)
__attribute__((format(printf, 2, 3))) void set_error(qrt_error *error, const char *format, ...);

bool has_suffix(const char *path, const char *suffix);
size_t element_bytes(qrt_type type);
size_t element_count(const struct tensor *tensor);

/* Gives a tensor whose port and shape are set its zeroed data. */
bool allocate_tensor(struct tensor *tensor, qrt_error *error);

/* Each of these fills the shape and data of a tensor whose port is set. */
bool read_input(const qrt_plan *plan, size_t input, const char *path, struct tensor *tensor,
                qrt_error *error);
bool read_npy(struct file file, struct tensor *tensor, qrt_error *error);

/* Decodes a PGM or PPM in place. */
bool read_netpbm(struct file file, qrt_image *image, qrt_error *error);

/* What comes before a tensor's data in a .npy file. */
struct npy_header {
    char bytes[320];
    size_t size;
};
struct npy_header npy_header(const struct tensor *tensor);

/* Leaves an earlier file at `path` as it was, unless it succeeds. */
bool write_outputs(const char *path, const struct tensor *outputs, size_t count, qrt_error *error);

/* Prints each output's top classes, or its range. */
void print_text(const qrt_plan *plan, const struct tensor *outputs, size_t count);
void print_json(const qrt_plan *plan, const struct tensor *outputs, size_t count);
void print_json_error(const char *message);

#endif
