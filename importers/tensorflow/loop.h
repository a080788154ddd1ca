/* A While, with its variables told apart. */
#ifndef QRT_IMPORTERS_TENSORFLOW_LOOP_H
#define QRT_IMPORTERS_TENSORFLOW_LOOP_H

#include "calib/ops/recurrent.h"
#include "importers/tensorflow/translate.h"

#define TF_BEYOND (INT64_C(1) << 40) /* More than any size. */

enum tf_role {
    TF_UNUSED,
    TF_COUNTER, /* It is the number of the trip, in a loop that only counts. */
    TF_CARRIED,
    TF_COLLECTED, /* A list that each trip adds its own element to, and none reads. */
    TF_LATEST,    /* A list of one element that each trip writes, and none reads. */
};

struct tf_variable {
    enum tf_role role;
    struct tf_node *parameter;
    struct value *first;
    bool unwritten;      /* As a node's: `first` is the length of a list. */
    bool counts;         /* It starts at 0 and grows by 1. */
    struct tf_edge next; /* For TF_COLLECTED, the element alone. */
};

struct tf_loop {
    struct tf_site *site;
    struct tf_variable *variables;
    int count;
    dim_id trips; /* TF_BEYOND, unless its condition holds a counter below a size. */
    bool counted; /* The condition says nothing else. */
};

/* Whether `edge` is a variable of the loop that counts. */
bool qrt_tf_counts(const struct tf_loop *loop, struct tf_edge edge);

/* The same as `x`, except that nothing is folded on it, as on a loop's variable. */
struct value *qrt_tf_opaque(struct tf_site *site, struct value *x);

/* If the loop is a recurrent layer, builds that and sets the site's outputs other than counters. */
bool qrt_tf_try_recurrent(const struct tf_loop *loop, bool *built);

/* One step of a loop, as the graph's ops compute it. */
struct tf_step {
    const struct value *input, *hidden, *cell_state; /* The last may be NULL. */
    const struct value *next_hidden, *next_cell_state;
};

/* If the step is that of an RNN, GRU or LSTM, fills in the layer's cell, weights and biases. */
bool qrt_tf_match_cell(struct tf_site *site, const struct tf_step *step,
                       struct recurrent_layer *layer);

#endif
