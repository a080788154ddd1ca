#include "importers/data/recipe.h"

#include "importers/data/source.h"
#include "runtime/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Those that resize the short side keep ImageNet's ratio of it to the crop. */
enum { IMAGENET_RESIZE = 256, IMAGENET_CROP = 224, LETTERBOX_GREY = 114 };

struct preset {
    const char *name;
    enum image_fit fit;
    enum image_filter filter;
    enum image_channels channels;
    float scale, mean[3], deviation[3]; /* For red, green and blue. */
};

#define UNIT (1.0F / 255)

static const struct preset presets[] = {
    {"raw", FIT_STRETCH, FILTER_BILINEAR, CHANNELS_RGB, 1, {0}, {1, 1, 1}},
    {"unit", FIT_STRETCH, FILTER_BILINEAR, CHANNELS_RGB, UNIT, {0}, {1, 1, 1}},
    {"imagenet",
     FIT_SHORT_SIDE,
     FILTER_BILINEAR,
     CHANNELS_RGB,
     UNIT,
     {0.485F, 0.456F, 0.406F},
     {0.229F, 0.224F, 0.225F}},
    {"inception",
     FIT_SHORT_SIDE,
     FILTER_BILINEAR,
     CHANNELS_RGB,
     UNIT,
     {0.5F, 0.5F, 0.5F},
     {0.5F, 0.5F, 0.5F}},
    {"tf",
     FIT_STRETCH,
     FILTER_BILINEAR_TF,
     CHANNELS_RGB,
     UNIT,
     {0.5F, 0.5F, 0.5F},
     {0.5F, 0.5F, 0.5F}},
    {"caffe",
     FIT_SHORT_SIDE,
     FILTER_BILINEAR,
     CHANNELS_BGR,
     1,
     {123.68F, 116.779F, 103.939F},
     {1, 1, 1}},
    {"yolo", FIT_LETTERBOX, FILTER_BILINEAR_TF, CHANNELS_RGB, UNIT, {0}, {1, 1, 1}},
};

struct texts qrt_preset_names(struct region *region) {
    struct texts names = {0};
    for (size_t i = 0; i < COUNT_OF(presets); i++)
        APPEND(region, names.items, names.count, presets[i].name);
    return names;
}

/* An input, seen as an image. */
struct picture {
    const qrt_port *port;
    enum image_layout layout;
    int64_t channels;
    size_t height_axis; /* The width's is the next. */
};

static bool has_channels_at(const qrt_port *port, size_t axis) {
    int64_t size = port->min.dims[axis];
    return size == port->max.dims[axis] && (size == 1 || size == 3);
}

/* Takes [batch]xCxHxW, [batch]xHxWxC, and batchxHxW as grey. Where channels could be at either end,
 * the first is likelier, unless the user says otherwise. */
static bool view_as_picture(const qrt_port *port, int layout, struct picture *picture) {
    size_t rank = port->min.rank;
    if (rank < 3 || rank > 4 ||
        (port->type != QRT_F32 && port->type != QRT_U8 && port->type != QRT_S8))
        return false;
    bool first = layout != 1 + LAYOUT_HWC && has_channels_at(port, rank - 3);
    bool last = layout != 1 + LAYOUT_CHW && has_channels_at(port, rank - 1);
    if (last && !first)
        *picture = (struct picture){port, LAYOUT_HWC, port->min.dims[rank - 1], rank - 3};
    else
        *picture = (struct picture){port, LAYOUT_CHW, port->min.dims[rank - 3], rank - 2};
    return first || last || (rank == 3 && port->min.dims[0] == 1);
}

static bool is_fixed(const struct picture *picture, size_t side) {
    size_t axis = picture->height_axis + side;
    return picture->port->min.dims[axis] == picture->port->max.dims[axis];
}

static bool choose_size(const struct recipe *recipe, const struct picture *picture,
                        struct preprocess *preprocess, qrt_error *error) {
    const struct sides *asked = recipe->crop.count ? &recipe->crop : &recipe->resize;
    for (size_t side = 0; side < 2; side++) {
        int64_t min = picture->port->min.dims[picture->height_axis + side];
        int64_t max = picture->port->max.dims[picture->height_axis + side];
        int64_t size = min;
        if (!is_fixed(picture, side) && asked->count == 0)
            return qrt_fail(error, "its size varies; choose one with --crop, --resize or --shape");
        if (recipe->crop.count || !is_fixed(picture, side))
            size = asked->values[side % asked->count];
        if (size < min || size > max)
            return qrt_fail(error, "it cannot take images of %" PRIu32 "x%" PRIu32 ", as --%s asks",
                            asked->values[0], asked->values[asked->count - 1],
                            recipe->crop.count ? "crop" : "resize");
        preprocess->size[side] = (uint32_t)size;
    }
    return true;
}

static bool choose_fit(const struct recipe *recipe, const struct preset *preset,
                       struct preprocess *preprocess, qrt_error *error) {
    const uint32_t *size = preprocess->size;
    const struct sides *resize = &recipe->resize;
    preprocess->fit = preset->fit;
    if (recipe->letterbox)
        preprocess->fit = FIT_LETTERBOX;
    else if (resize->count && (preset->fit != FIT_LETTERBOX || recipe->crop.count))
        preprocess->fit = resize->count == 1 ? FIT_SHORT_SIDE : FIT_STRETCH;
    else if (recipe->crop.count && preset->fit == FIT_STRETCH)
        preprocess->fit = FIT_CROP;

    if (resize->count)
        memcpy(preprocess->resize, resize->values, sizeof preprocess->resize);
    else if (preprocess->fit == FIT_SHORT_SIDE)
        preprocess->resize[0] =
            (uint32_t)(max_i64(size[0], size[1]) * IMAGENET_RESIZE / IMAGENET_CROP);
    else
        memcpy(preprocess->resize, size, sizeof preprocess->resize);
    if (preprocess->fit == FIT_LETTERBOX && resize->count &&
        (resize->values[0] != size[0] || resize->values[resize->count - 1] != size[1]))
        return qrt_fail(error, "a letterbox resizes to the input's size; leave out --resize");
    return true;
}

/* The user's numbers are in the model's channel order already; the preset's are put in it. */
static void choose_numbers(const struct numbers *given, const float *preset,
                           enum image_channels channels, float *chosen) {
    for (size_t c = 0; c < 3; c++)
        chosen[c] = given->count                ? given->values[c % given->count]
                    : channels == CHANNELS_GRAY ? (preset[0] + preset[1] + preset[2]) / 3
                                                : preset[channels == CHANNELS_BGR ? 2 - c : c];
}

static bool differs_by_channel(const float *values) {
    return values[0] != values[1] || values[0] != values[2];
}

static bool choose_values(const struct recipe *recipe, const struct preset *preset,
                          const struct picture *picture, struct preprocess *preprocess,
                          qrt_error *error) {
    bool grey = picture->channels == 1;
    enum image_channels channels = grey ? CHANNELS_GRAY : preset->channels;
    if (recipe->channels)
        channels = recipe->channels - 1;
    if (grey != (channels == CHANNELS_GRAY))
        return qrt_fail(error, "it has %s, so --channels must be %s",
                        grey ? "one channel" : "three channels", grey ? "gray" : "rgb or bgr");
    preprocess->channels = channels;
    preprocess->fill = recipe->fill.count ? recipe->fill.values[0] : LETTERBOX_GREY;
    preprocess->scale = recipe->scale.count ? recipe->scale.values[0] : preset->scale;
    choose_numbers(&recipe->mean, preset->mean, channels, preprocess->mean);
    choose_numbers(&recipe->deviation, preset->deviation, channels, preprocess->deviation);
    if (grey && (differs_by_channel(preprocess->mean) || differs_by_channel(preprocess->deviation)))
        return qrt_fail(error, "it has one channel, so --mean and --std take one number each");
    float mean = preprocess->mean[0];
    bool meant_for_unit = (mean > 0 && mean <= 1) || fabsf(preprocess->deviation[0]) < 1;
    if (meant_for_unit && !recipe->preset && !recipe->scale.count)
        return qrt_fail(error, "--mean and --std look meant for pixels in 0..1, but pixels are "
                               "0..255; add --scale 1/255, or --scale 1 if that is intended");
    return true;
}

const char *qrt_preprocess_advice(qrt_type type) {
    return type == QRT_F32  ? "--preprocess imagenet, inception, caffe, unit (0..1) or raw (0..255)"
           : type == QRT_S8 ? "--preprocess raw --mean 128"
                            : "--preprocess raw";
}

static bool resolve(struct region *region, const struct recipe *recipe,
                    const struct picture *picture, struct preprocess *preprocess,
                    qrt_error *error) {
    const struct preset *preset =
        &presets[recipe->preset ? qrt_text_find(qrt_preset_names(region), recipe->preset) : 0];
    preprocess->layout = picture->layout;
    preprocess->filter = recipe->filter ? (uint32_t)recipe->filter - 1 : preset->filter;
    if (!choose_size(recipe, picture, preprocess, error) ||
        !choose_fit(recipe, preset, preprocess, error) ||
        !choose_values(recipe, preset, picture, preprocess, error) ||
        !qrt_preprocess_check(preprocess, error))
        return false;
    float span = fabsf(UINT8_MAX * preprocess->scale / preprocess->deviation[0]);
    return picture->port->type == QRT_F32 || span >= 16 ||
           qrt_fail(error, "it is %s, and this would leave it only %.0f levels; use %s",
                    qrt_type_name(picture->port->type), span + 1,
                    qrt_preprocess_advice(picture->port->type));
}

/* An input of bytes takes the values as they are, whatever real numbers those stand for. */
static void warn_of_saturation(const qrt_port *port, const struct preprocess *preprocess,
                               struct reporter *reporter) {
    float lowest = port->type == QRT_S8 ? INT8_MIN : 0;
    float black = -preprocess->mean[0] / preprocess->deviation[0];
    float white = black + UINT8_MAX * preprocess->scale / preprocess->deviation[0];
    float kept =
        fminf(fmaxf(black, white), lowest + UINT8_MAX) - fmaxf(fminf(black, white), lowest);
    if (kept < 0.75F * fabsf(white - black))
        qrt_warn(
            reporter,
            "input '%s' is %s, so much of the %.0f..%.0f that its pixels become will saturate; "
            "%s fills its range",
            port->name, qrt_type_name(port->type), black + 0.0, white,
            qrt_preprocess_advice(port->type));
}

static bool states_values(const struct recipe *recipe) {
    return recipe->preset || recipe->scale.count || recipe->mean.count || recipe->deviation.count;
}

static bool is_empty(const struct recipe *recipe) {
    return !states_values(recipe) && !recipe->resize.count && !recipe->crop.count &&
           !recipe->letterbox && !recipe->filter && !recipe->channels && !recipe->layout &&
           !recipe->fill.count;
}

bool qrt_recipe_apply(const struct recipe *recipe, struct signature *signature,
                      struct reporter *reporter, qrt_error *error) {
    struct region *region = reporter->region;
    bool applied = is_empty(recipe);
    for (size_t i = 0; i < signature->input_count; i++) {
        const qrt_port *port = &signature->inputs[i];
        struct picture picture;
        if (!view_as_picture(port, recipe->layout, &picture))
            continue;
        if (is_empty(recipe) && (signature->preprocess[i] || port->type != QRT_U8 ||
                                 !is_fixed(&picture, 0) || !is_fixed(&picture, 1)))
            continue;
        struct preprocess *preprocess = NEW(region, struct preprocess, 1);
        if (!resolve(region, recipe, &picture, preprocess, error))
            return qrt_with_context(error, "cannot preprocess images for input '%s' (%s)",
                                    port->name, qrt_port_text(region, port));
        if (port->type != QRT_F32)
            warn_of_saturation(port, preprocess, reporter);
        else if (!states_values(recipe))
            qrt_warn(reporter,
                     "input '%s' gets pixels in 0..255; say --preprocess raw if that is right, and "
                     "else give another preset, or --scale, --mean and --std",
                     port->name);
        signature->preprocess[i] = preprocess;
        applied = true;
    }
    return applied || qrt_fail(error,
                               "preprocessing is for images, but no input (%s) has a height, a "
                               "width and 1 or 3 channels%s",
                               qrt_text_list(region, qrt_input_names(region, signature)),
                               recipe->layout ? " in this --layout" : "");
}
