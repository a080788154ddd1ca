/* The built-in layers. From each model: its first layer, and at each of its resolutions the kinds
 * of layer that it has there, but for shapes that an earlier model gave. Of MobileNetV2, DenseNet,
 * Inception and EfficientNet, whose blocks all differ, one block of each stage. */
#include "bench/qbench/layers.h"

#define WINDOWED(op_, side, from, to, rows, columns, step, pad_rows, pad_columns)                  \
    .op = (op_), .input = {side, side}, .channels = (from), .outputs = (to),                       \
    .output = {((side) + 2 * (pad_rows) - (rows)) / (step) + 1,                                    \
               ((side) + 2 * (pad_columns) - (columns)) / (step) + 1},                             \
    .window = {{rows, columns}, {step, step}, {1, 1}}, .before = {pad_rows, pad_columns}

#define CONV(side, from, to, size, step)                                                           \
    WINDOWED(LAYER_CONV, side, from, to, size, size, step, (size) / 2, (size) / 2)
#define VALID(side, from, to, size, step)                                                          \
    WINDOWED(LAYER_CONV, side, from, to, size, size, step, 0, 0)
#define OBLONG(side, from, to, rows, columns)                                                      \
    WINDOWED(LAYER_CONV, side, from, to, rows, columns, 1, (rows) / 2, (columns) / 2)
#define DEPTHWISE(side, depth, size, step) CONV(side, depth, depth, size, step), .groups = (depth)
#define POOL(op, side, depth, size, step, pad)                                                     \
    WINDOWED(op, side, depth, depth, size, size, step, pad, pad)
#define GLOBAL(side, depth) POOL(LAYER_GLOBAL_POOL, side, depth, side, 1, 0)
#define MATRIX(op_, rows, from, to)                                                                \
    .op = (op_), .input = {1, rows}, .output = {1, rows}, .channels = (from), .outputs = (to),     \
    .window = {{1, 1}, {1, 1}, {1, 1}}
#define RESIZE(height, width, depth, to_height, to_width)                                          \
    .op = LAYER_BILINEAR, .input = {height, width}, .output = {to_height, to_width},               \
    .channels = (depth), .outputs = (depth)

static const struct bench_layer table[] = {
    {"resnet18", CONV(224, 3, 64, 7, 2)},
    {"resnet18", POOL(LAYER_MAX_POOL, 112, 64, 3, 2, 1)},
    {"resnet18", CONV(56, 64, 64, 3, 1)},
    {"resnet18", CONV(56, 64, 128, 3, 2)},
    {"resnet18", CONV(56, 64, 128, 1, 2)},
    {"resnet18", CONV(28, 128, 128, 3, 1)},
    {"resnet18", CONV(14, 256, 256, 3, 1)},
    {"resnet18", CONV(14, 256, 512, 3, 2)},
    {"resnet18", CONV(7, 512, 512, 3, 1)},
    {"resnet18", GLOBAL(7, 512)},
    {"resnet18", MATRIX(LAYER_MATMUL, 1, 512, 1000)},

    {"resnet50", CONV(56, 256, 64, 1, 1)},
    {"resnet50", CONV(56, 64, 256, 1, 1), .residual = true},
    {"resnet50", CONV(28, 512, 128, 1, 1)},
    {"resnet50", CONV(28, 128, 512, 1, 1), .residual = true},
    {"resnet50", CONV(14, 1024, 256, 1, 1)},
    {"resnet50", CONV(14, 256, 1024, 1, 1), .residual = true},
    {"resnet50", CONV(7, 2048, 512, 1, 1)},
    {"resnet50", CONV(7, 512, 2048, 1, 1), .residual = true},
    {"resnet50", GLOBAL(7, 2048)},
    {"resnet50", MATRIX(LAYER_MATMUL, 1, 2048, 1000)},
    {"resnet50", MATRIX(LAYER_FLOAT_MATMUL, 3136, 64, 256)},
    {"resnet50", MATRIX(LAYER_FLOAT_MATMUL, 784, 512, 128)},
    {"resnet50", MATRIX(LAYER_FLOAT_MATMUL, 196, 256, 1024)},
    {"resnet50", MATRIX(LAYER_FLOAT_MATMUL, 49, 2048, 512)},
    {"resnet50", MATRIX(LAYER_FLOAT_MATMUL, 1, 2048, 1000)},

    {"mobilenetv2", CONV(224, 3, 32, 3, 2)},
    {"mobilenetv2", DEPTHWISE(112, 32, 3, 1)},
    {"mobilenetv2", CONV(112, 16, 96, 1, 1)},
    {"mobilenetv2", DEPTHWISE(112, 96, 3, 2)},
    {"mobilenetv2", DEPTHWISE(56, 144, 3, 1)},
    {"mobilenetv2", CONV(56, 144, 24, 1, 1), .residual = true},
    {"mobilenetv2", CONV(28, 32, 192, 1, 1)},
    {"mobilenetv2", DEPTHWISE(28, 192, 3, 1)},
    {"mobilenetv2", DEPTHWISE(14, 384, 3, 1)},
    {"mobilenetv2", CONV(14, 576, 96, 1, 1), .residual = true},
    {"mobilenetv2", DEPTHWISE(14, 576, 3, 2)},
    {"mobilenetv2", CONV(7, 160, 960, 1, 1)},
    {"mobilenetv2", DEPTHWISE(7, 960, 3, 1)},
    {"mobilenetv2", MATRIX(LAYER_MATMUL, 1, 1280, 1000)},

    {"densenet121", CONV(56, 160, 128, 1, 1)},
    {"densenet121", CONV(56, 128, 32, 3, 1)},
    {"densenet121", POOL(LAYER_AVERAGE_POOL, 56, 128, 2, 2, 0)},
    {"densenet121", CONV(28, 128, 32, 3, 1)},
    {"densenet121", CONV(14, 640, 128, 1, 1)},
    {"densenet121", CONV(14, 128, 32, 3, 1)},
    {"densenet121", POOL(LAYER_AVERAGE_POOL, 14, 512, 2, 2, 0)},
    {"densenet121", CONV(7, 128, 32, 3, 1)},
    {"densenet121", MATRIX(LAYER_MATMUL, 1, 1024, 1000)},

    {"inceptionv3", VALID(299, 3, 32, 3, 2)},
    {"inceptionv3", CONV(147, 32, 64, 3, 1)},
    {"inceptionv3", POOL(LAYER_MAX_POOL, 147, 64, 3, 2, 0)},
    {"inceptionv3", VALID(73, 80, 192, 3, 1)},
    {"inceptionv3", CONV(35, 48, 64, 5, 1)},
    {"inceptionv3", POOL(LAYER_AVERAGE_POOL, 35, 288, 3, 1, 1)},
    {"inceptionv3", VALID(35, 288, 384, 3, 2)},
    {"inceptionv3", CONV(17, 768, 192, 1, 1)},
    {"inceptionv3", OBLONG(17, 160, 160, 1, 7)},
    {"inceptionv3", OBLONG(17, 160, 192, 7, 1)},
    {"inceptionv3", POOL(LAYER_AVERAGE_POOL, 17, 768, 3, 1, 1)},
    {"inceptionv3", POOL(LAYER_MAX_POOL, 17, 768, 3, 2, 0)},
    {"inceptionv3", OBLONG(8, 384, 384, 1, 3)},

    {"efficientnet_b0", GLOBAL(112, 32)},
    {"efficientnet_b0", DEPTHWISE(56, 144, 5, 2)},
    {"efficientnet_b0", CONV(28, 40, 240, 1, 1)},
    {"efficientnet_b0", DEPTHWISE(28, 240, 5, 1)},
    {"efficientnet_b0", DEPTHWISE(14, 672, 5, 1)},
    {"efficientnet_b0", GLOBAL(14, 672)},
    {"efficientnet_b0", CONV(14, 672, 112, 1, 1), .residual = true},
    {"efficientnet_b0", DEPTHWISE(7, 1152, 5, 1)},
    {"efficientnet_b0", MATRIX(LAYER_MATMUL, 1, 1152, 48)},
    {"efficientnet_b0", MATRIX(LAYER_MATMUL, 1, 48, 1152)},

    {"efficientad", RESIZE(25, 12, 64, 15, 8)},
    {"efficientad", RESIZE(16, 9, 64, 32, 19)},
    {"efficientad", RESIZE(33, 20, 64, 63, 37)},
    {"efficientad", RESIZE(64, 38, 64, 128, 76)},
    {"efficientad", RESIZE(129, 77, 64, 255, 151)},
    {"efficientad", RESIZE(256, 152, 64, 511, 303)},
    {"efficientad", RESIZE(512, 304, 64, 248, 144)},
    {"efficientad", RESIZE(256, 152, 1, 1024, 608)},
};

struct bench_layers qrt_built_in_layers(struct region *region, int bound) {
    struct bench_layers layers = {qrt_duplicate(region, table, sizeof table), COUNT_OF(table)};
    for (struct bench_layer *layer = layers.items; layer < layers.items + layers.count; layer++) {
        layer->batch = 1;
        layer->groups = max_i64(layer->groups, 1);
        layer->bound = bound;
    }
    return layers;
}
