/* Every option. A row gives the flag, the YAML key, the line of help and the parser. */
#include "importers/api/values.h"
#include "kernels/common.h"

#include <string.h>

#define AT(member) offsetof(struct request, member)

enum {
    WITH_MODEL = FOR_COMPILE | FOR_INSPECT,
    WITH_DATA = FOR_COMPILE | FOR_EVAL,
    WITH_SAMPLES = WITH_DATA | FOR_RUN,
};

/* clang-format off */
static const struct option_row rows[] = {
    {{"Files", "output", "PLAN", "Where to write the plan. Short: -o."},
     FOR_COMPILE, OPTION_WRITTEN, qrt_parse_text, AT(output)},
    {{"Files", "input", "[NAME=]FILE", "An image, a .npy, or an .npz keyed by input name."},
     FOR_RUN, OPTION_READ | OPTION_LIST, qrt_parse_texts, AT(data.paths)},
    {{"Files", "output", "FILE.npz", "Where to write the outputs, keyed by name. Short: -o."},
     FOR_RUN, OPTION_WRITTEN, qrt_parse_text, AT(output)},
    {{"Files", "data", "[NAME=]PATH", "A folder, a list of files, TFRecords, or a .npy, .npz, IDX or "
      "raw file of stacked samples."},
     WITH_DATA, OPTION_READ | OPTION_LIST, qrt_parse_texts, AT(data.paths)},
    {{"Files", "labels", "FILE", "Class names, one a line; or a label for each sample."},
     WITH_DATA, OPTION_READ, qrt_parse_text, AT(data.labels)},
    {{"Files", "baseline", "MODEL", "The fp32 model to compare with."},
     FOR_EVAL, OPTION_READ, qrt_parse_text, AT(baseline)},
    {{"Files", "save-statistics", "FILE", "Write the calibration statistics. -o is then optional."},
     FOR_COMPILE, OPTION_WRITTEN, qrt_parse_text, AT(save_statistics)},
    {{"Files", "statistics", "FILE", "Add saved statistics to those of the data. Repeat it to merge shards."},
     FOR_COMPILE, OPTION_READ | OPTION_LIST, qrt_parse_texts, AT(statistics)},
    {{"Files", "report", "FILE.html", "Write a page of errors, ranges and times by layer."},
     FOR_COMPILE, OPTION_WRITTEN, qrt_parse_text, AT(report)},
    {{"Files", "export", "FILE", "Write the calibrated model as .onnx, .tflite or a SavedModel folder. "
      "Repeat it for several. -o is then optional."},
     FOR_COMPILE, OPTION_WRITTEN | OPTION_FOLDER | OPTION_LIST, qrt_parse_texts, AT(exports)},
    {{"Files", "config", "FILE.yaml", "Options as YAML keys. Flags win over them."},
     WITH_SAMPLES | FOR_INSPECT, OPTION_READ, qrt_parse_text, AT(config)},

    {{"Model", "shape", "NAME=1x3x224x224", "Fix an input's dimensions, or name them: ids=1xT."},
     WITH_MODEL, OPTION_LIST, qrt_parse_shape, AT(model)},
    {{"Model", "dim", "SYMBOL=1..512", "Bound a named dimension."},
     WITH_MODEL, OPTION_LIST, qrt_parse_dim, AT(model)},
    {{"Model", "signature", "NAME", "Which of the model's signatures. Default: serving_default."},
     WITH_MODEL, 0, qrt_parse_text, AT(model.signature)},
    {{"Model", "inputs", "NAME,...", "Start the graph at these tensors."},
     WITH_MODEL, OPTION_LIST, qrt_parse_inputs, AT(model)},
    {{"Model", "outputs", "NAME,...", "Cut the graph at these tensors."},
     WITH_MODEL, OPTION_LIST, qrt_parse_outputs, AT(model)},

    {{"Quantization", "precision", "int8|fp32", "fp32 leaves every layer in float, and needs no data."},
     FOR_COMPILE, 0, qrt_parse_either, AT(settings.fp32)},
    {{"Quantization", "target", "any|vnni", "vnni lifts the weight bound that makes AVX2 fast."},
     FOR_COMPILE, 0, qrt_parse_either, AT(settings.unbounded)},
    {{"Quantization", "ranges", "auto|minmax|percentile|mse|entropy",
      "How to choose ranges. auto measures each tensor's error."},
     FOR_COMPILE, 0, qrt_parse_choice, AT(settings.ranges)},
    {{"Quantization", "exclude", "PATTERN,...", "Leave these nodes or op types in float."},
     FOR_COMPILE, OPTION_LIST, qrt_parse_patterns, AT(settings.exclude)},
    {{"Quantization", "force", "PATTERN,...", "Run these in int8, whatever that costs."},
     FOR_COMPILE, OPTION_LIST, qrt_parse_patterns, AT(settings.force)},
    {{"Quantization", "disable", "PASS,...", "Switch off optimisations by name."},
     WITH_MODEL, OPTION_LIST, qrt_parse_passes, AT(settings.disabled)},

    {{"Accuracy", "max-loss", "1%|0.01|30dB", "Tune until the metric is this close to fp32's: relatively, "
      "absolutely, or as an SQNR. Exit status 3 if it never is."},
     FOR_COMPILE, 0, qrt_parse_loss, AT(goal.loss)},
    {{"Accuracy", "eval", "[NAME=]PATH", "The data to score and tune on, which --labels then describes. "
      "Without it, the rest of a --split."},
     FOR_COMPILE, OPTION_READ | OPTION_LIST, qrt_parse_texts, AT(eval)},
    {{"Accuracy", "eval-samples", "N", "Score on N of them. Default: all."},
     FOR_COMPILE, 0, qrt_parse_count, AT(eval_samples)},
    {{"Accuracy", "metric", "topK|agreement|sqnr|cosine|boxes",
      "Default: top1 with labels, agreement without, sqnr for other than a classifier."},
     WITH_DATA, 0, qrt_parse_metric, AT(goal.metric)},
    {{"Accuracy", "boxes", "OUTPUT", "The output that holds a detector's boxes."},
     WITH_DATA, 0, qrt_parse_text, AT(goal.metric.boxes.output)},
    {{"Accuracy", "scores", "OUTPUT", "The one that holds their scores. Default: they follow each box."},
     WITH_DATA, 0, qrt_parse_text, AT(goal.metric.boxes.scores_output)},
    {{"Accuracy", "classes", "OUTPUT", "The one that holds their classes. Default: that of the best score."},
     WITH_DATA, 0, qrt_parse_text, AT(goal.metric.boxes.classes_output)},
    {{"Accuracy", "box-format", "corners|center", "Two corners, or a centre and a size."},
     WITH_DATA, 0, qrt_parse_either, AT(goal.metric.boxes.centres)},
    {{"Accuracy", "iou", "X", "The overlap at which two boxes are one. Default: 0.5."},
     WITH_DATA, 0, qrt_parse_share, AT(goal.metric.boxes.iou)},
    {{"Accuracy", "min-score", "X", "The score at which a box counts. Default: 0.25."},
     WITH_DATA, 0, qrt_parse_share, AT(goal.metric.boxes.min_score)},
    {{"Accuracy", "max-trials", "N", "Score at most N plans. Default: no limit."},
     FOR_COMPILE, 0, qrt_parse_count, AT(goal.max_trials)},
    {{"Accuracy", "max-time", "SECONDS", "Start no trial after tuning for this long. Default: no limit."},
     FOR_COMPILE, 0, qrt_parse_count, AT(goal.max_seconds)},

    {{"Samples", "samples", "N", "Use N, spread over the classes. Default: 300 to compile, all to score."},
     WITH_DATA, 0, qrt_parse_count, AT(selection.limit)},
    {{"Samples", "split", "80%", "Compile on this share of each class, and score on the rest."},
     WITH_DATA, 0, qrt_parse_share, AT(selection.split)},
    {{"Samples", "seed", "N", "Seeds the choice of samples and the split. Default: 0."},
     WITH_DATA, 0, qrt_parse_seed, AT(settings.seed)},
    {{"Samples", "skip-bad", NULL, "Warn of a bad sample and go on."},
     WITH_DATA, 0, qrt_parse_switch, AT(data.skip_bad)},
    {{"Samples", "label-offset", "N", "Add N to each label."},
     WITH_DATA, 0, qrt_parse_offset, AT(data.label_offset)},
    {{"Samples", "feature", "[NAME=]FEATURE", "The TFRecord feature or .npz array of an input."},
     WITH_SAMPLES, OPTION_LIST, qrt_parse_texts, AT(data.features)},
    {{"Samples", "label-feature", "FEATURE", "The feature, array or column of the labels."},
     WITH_DATA, 0, qrt_parse_text, AT(data.label_feature)},
    {{"Samples", "raw-type", "f32|u8|s8|i32|i64", "The values in raw files. Default: the input's type."},
     WITH_SAMPLES, 0, qrt_parse_optional_choice, AT(data.raw_type)},

    {{"Images", "preprocess", "PRESET", "imagenet, inception or tf (-1..1), caffe, yolo, unit (0..1) "
      "or raw (0..255). The options below change parts of it. A plan keeps the result."},
     WITH_SAMPLES, 0, qrt_parse_preset, AT(recipe.preset)},
    {{"Images", "resize", "N|HxW", "Resize the short side to N, or both sides; then crop."},
     WITH_SAMPLES, 0, qrt_parse_sides, AT(recipe.resize)},
    {{"Images", "crop", "N|HxW", "Crop the centre. Default: the input's size."},
     WITH_SAMPLES, 0, qrt_parse_sides, AT(recipe.crop)},
    {{"Images", "letterbox", NULL, "Resize to fit inside the input, and fill the rest."},
     WITH_SAMPLES, 0, qrt_parse_switch, AT(recipe.letterbox)},
    {{"Images", "fill", "X", "The pixel value around a letterbox. Default: 114."},
     WITH_SAMPLES, 0, qrt_parse_number, AT(recipe.fill)},
    {{"Images", "filter", "bilinear|bicubic|bilinear-tf", "Resize as Pillow, or as TensorFlow."},
     WITH_SAMPLES, 0, qrt_parse_optional_choice, AT(recipe.filter)},
    {{"Images", "channels", "rgb|bgr|gray", "The model's channel order."},
     WITH_SAMPLES, 0, qrt_parse_optional_choice, AT(recipe.channels)},
    {{"Images", "layout", "nchw|nhwc", "Where the channels are. Default: from the input's shape."},
     WITH_SAMPLES, 0, qrt_parse_optional_choice, AT(recipe.layout)},
    {{"Images", "scale", "X", "A value is (pixel * scale - mean) / std. Fractions work: 1/255."},
     WITH_SAMPLES, 0, qrt_parse_number, AT(recipe.scale)},
    {{"Images", "mean", "X[,X,X]", "In the model's channel order."},
     WITH_SAMPLES, 0, qrt_parse_channel_numbers, AT(recipe.mean)},
    {{"Images", "std", "X[,X,X]", "Likewise."},
     WITH_SAMPLES, 0, qrt_parse_channel_numbers, AT(recipe.deviation)},

    {{"General", "threads", "N", "Default: one for each core."},
     WITH_SAMPLES, OPTION_LOCAL, qrt_parse_threads, AT(settings.threads)},
};
/* clang-format on */

const struct option_row *qrt_option_row(size_t index) {
    return index < COUNT_OF(rows) ? &rows[index] : NULL;
}

const struct option_row *qrt_option_find(struct region *region, unsigned commands, const char *name,
                                         qrt_error *error) {
    return qrt_option_find_extended(region, commands, (struct extra_options){0}, name, error);
}

const struct option_row *qrt_option_find_extended(struct region *region, unsigned commands,
                                                  struct extra_options extra, const char *name,
                                                  qrt_error *error) {
    char *dashed = qrt_format(region, "%s", name);
    for (char *bar = dashed; (bar = strchr(bar, '_'));)
        *bar = '-';
    struct texts names = {0};
    for (const struct option_row *const *row = extra.rows; row && *row; row++) {
        if (strcmp((*row)->about.name, dashed) == 0)
            return *row;
        APPEND(region, names.items, names.count, (*row)->about.name);
    }
    bool elsewhere = false;
    for (const struct option_row *row = rows; row < rows + COUNT_OF(rows); row++) {
        bool same = strcmp(row->about.name, dashed) == 0;
        if (same && (row->commands & commands))
            return row;
        elsewhere |= same;
        if (row->commands & commands)
            APPEND(region, names.items, names.count, row->about.name);
    }
    const char *nearest = qrt_text_nearest(names, dashed);
    if (elsewhere)
        qrt_error_set(error, QRT_BAD_OPTION, "option '%s' belongs to another command", name);
    else
        qrt_error_set(error, QRT_BAD_OPTION, "unknown option '%s'%s", name,
                      nearest ? qrt_format(region, "; did you mean '%s'?", nearest) : "");
    return NULL;
}

bool qrt_option_parse(struct region *region, const struct option_row *row, const char *text,
                      struct request *request, qrt_error *error) {
    char *fields = row->traits & OPTION_EXTRA ? request->extra : (void *)request;
    struct parsing parsing = {region, row->about.value, text, fields + row->field};
    qrt_error fault;
    return row->parse(&parsing, &fault) ||
           qrt_fail_as(error, QRT_BAD_OPTION, "option '%s': %s", row->about.name, fault.message);
}
