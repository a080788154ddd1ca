/* Dense layers, embeddings, masks, nested models, and the layers that act in training alone. */
#include "importers/keras/site.h"

static struct value *translate_input(struct site *site) {
    return site->x;
}

static struct value *translate_dense(struct site *site) {
    struct value *kernel = qrt_keras_weight(site, "kernel");
    qrt_keras_expect(site, "units", kernel, 1);
    return qrt_keras_activate(
        site, qrt_keras_dense(site, site->name, site->x, kernel, qrt_keras_weight(site, "bias")));
}

static struct value *translate_embedding(struct site *site) {
    struct graph *graph = site->graph;
    struct value *table = qrt_keras_weight(site, "embeddings"), *ids = site->x;
    qrt_keras_expect(site, "input_dim", table, 0);
    qrt_keras_expect(site, "output_dim", table, 1);
    if (qrt_keras_flag(site, "mask_zero"))
        site->outputs.items[0].mask =
            qrt_build_with_number(graph, qrt_keras_part(site, "mask"), COMPUTE_NOT_EQUAL, ids, 0);
    if (ids->type != QRT_I64)
        ids = qrt_build_cast(graph, qrt_keras_part(site, "ids"), ids, QRT_I32);
    return qrt_keras_expect_rank(site, table, 2)
               ? qrt_build_gather(graph, site->name, table, ids, 0)
               : NULL;
}

static struct value *translate_masking(struct site *site) {
    const char *name = qrt_keras_part(site, "mask");
    float filler = qrt_keras_real(site, "mask_value", 0);
    struct reduction any = {.function = REDUCTION_MAX};
    int last = 0;
    if (!qrt_find_axis(site->graph, -1, site->x->shape.rank, &last))
        return NULL;
    any.axes[last] = true;
    site->mask = qrt_build_reduce(
        site->graph, name,
        qrt_build_with_number(site->graph, name, COMPUTE_NOT_EQUAL, site->x, filler), any);
    if (!site->mask)
        return NULL;
    return filler == 0 ? site->x : qrt_keras_where(site, (struct masked){site->x, site->mask}, 0);
}

static struct value *translate_training_only(struct site *site) {
    if (qrt_keras_always_trains(site) && site->model->request->reporter)
        qrt_warn(site->model->request->reporter,
                 "%s layer '%s' is called with training=True, so Keras keeps it random; qrt leaves "
                 "it out",
                 site->layer->class_name, site->name);
    return site->x;
}

static const struct variable dense[] = {{.name = "kernel"}, {"bias", .condition = "use_bias"}, {0}};
static const struct variable table[] = {{.name = "embeddings"}, {0}};

enum { UNCHANGED = KEEPS_MASK | ANY_TYPE | ANY_SETTINGS };

#define AUGMENTATION(class_name)                                                                   \
    { class_name, translate_training_only, .flags = ANY_SETTINGS }

const struct layer_kind qrt_keras_core_layers[] = {
    {"InputLayer", translate_input, .flags = UNCHANGED},
    {"Identity", translate_input, .flags = UNCHANGED},
    {"Dense", translate_dense, .flags = KEEPS_MASK, .variables = dense},
    {"Embedding", translate_embedding, .flags = ANY_TYPE, .variables = table},
    {"Masking", translate_masking, .flags = KEEPS_MASK},
    {"Functional", qrt_keras_translate_network, .flags = ANY_TYPE | ANY_SETTINGS,
     .nesting = NESTS_NETWORK},
    {"Model", qrt_keras_translate_network, .flags = ANY_TYPE | ANY_SETTINGS,
     .nesting = NESTS_NETWORK},
    {"Sequential", qrt_keras_translate_network, .flags = ANY_TYPE | ANY_SETTINGS,
     .nesting = NESTS_NETWORK},
    {"ActivityRegularization", translate_input, .flags = UNCHANGED},
    {"AlphaDropout", translate_training_only, .flags = UNCHANGED},
    {"Dropout", translate_training_only, .flags = UNCHANGED},
    {"GaussianDropout", translate_training_only, .flags = UNCHANGED},
    {"GaussianNoise", translate_training_only, .flags = UNCHANGED},
    {"SpatialDropout[123]D", translate_training_only, .flags = UNCHANGED},
    {"StochasticDepth", translate_training_only, .flags = UNCHANGED},
    AUGMENTATION("AugMix"),
    AUGMENTATION("RandAugment"),
    AUGMENTATION("RandomBrightness"),
    AUGMENTATION("RandomColorDegeneration"),
    AUGMENTATION("RandomColorJitter"),
    AUGMENTATION("RandomContrast"),
    AUGMENTATION("RandomElasticTransform"),
    AUGMENTATION("RandomErasing"),
    AUGMENTATION("RandomFlip"),
    AUGMENTATION("RandomGaussianBlur"),
    AUGMENTATION("RandomGrayscale"),
    AUGMENTATION("RandomHeight"),
    AUGMENTATION("RandomHue"),
    AUGMENTATION("RandomInvert"),
    AUGMENTATION("RandomPerspective"),
    AUGMENTATION("RandomPosterization"),
    AUGMENTATION("RandomRotation"),
    AUGMENTATION("RandomSaturation"),
    AUGMENTATION("RandomSharpness"),
    AUGMENTATION("RandomShear"),
    AUGMENTATION("RandomTranslation"),
    AUGMENTATION("RandomWidth"),
    AUGMENTATION("RandomZoom"),
    {0},
};
