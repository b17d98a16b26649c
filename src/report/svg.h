/* Draws a chart as inline SVG with a caption. The styles are inline too, as notebooks require. */
#ifndef OF_REPORT_SVG_H
#define OF_REPORT_SVG_H

#include "base/text.h"

#define OF_BLUE "#1f6fb4"
#define OF_ORANGE "#d2600a"
#define OF_GREY "#8a8a8a"

constexpr int OF_MAX_TICKS = 12;

typedef struct {
    const char *title; // not escaped
    double low, high;
    bool is_logarithmic; // coordinates are logarithms to base 10 of the tick labels
    bool has_integer_ticks;
} of_axis;

typedef struct {
    double x, y;
} of_point;

typedef struct {
    of_text *out;
    const char *title;
    of_axis x, y;
    /* If not null, the vertical axis is categorical: y is an index into these names, with 0 at the
     * top. */
    const char *const *row_names;
    int64_t row_count;
    double left, bottom; // of the plot area, in pixels; set by of_begin_chart
} of_chart;

typedef enum : uint8_t {
    OF_THICK_LINE,
    OF_THIN_LINE,
    OF_DASHED_LINE,
    OF_FILLED_BAND
} of_line_style;
typedef enum : uint8_t { OF_FILLED_CIRCLE, OF_OPEN_CIRCLE, OF_CROSS } of_marker;

of_axis of_make_empty_axis(const char *title);

/* Extends the range of `axis` to include `value`, if that is finite. */
void of_extend_axis(of_axis *axis, double value);

/* Writes round coordinates within the range of `axis` to `ticks`, and returns their count. */
int of_compute_ticks(of_axis axis, double ticks[OF_MAX_TICKS]);

void of_write_tick_label(of_text *out, of_axis axis, double value);

/* Pads the axes of `chart`, and writes its caption, grid and axis labels. */
void of_begin_chart(of_chart *chart);
void of_end_chart(const of_chart *chart);

/* The drawing functions take data coordinates, and skip points that are not finite. */
void of_draw_polyline(const of_chart *chart, const of_point *points, int64_t point_count,
                      of_line_style style, const char *colour);
void of_draw_segment(const of_chart *chart, of_point start, of_point end, of_line_style style,
                     const char *colour);
void of_draw_marker(const of_chart *chart, of_point point, of_marker marker, const char *colour);

#endif
