/* From a scale per channel to one scale, with the same stored bytes. */
#ifndef QRT_IMPORTERS_EXPORT_EQUALIZE_H
#define QRT_IMPORTERS_EXPORT_EQUALIZE_H

#include "calib/graph/graph.h"

/* Stretches each channel of an activation until its scale is the largest, by way of the weights'
 * scales and the bias in the layer that writes it. The layers that read it expect that already.
 * The graph must have been planned without PASS_CHANNEL_RESCALING and PASS_ROW_RANGES. */
void qrt_equalize_scales(struct graph *graph);

#endif
