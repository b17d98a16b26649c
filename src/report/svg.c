/* Axes, ticks, lines and markers in SVG. Ranges are divided before they are subtracted, so that an
 * axis can span all finite doubles. */
#include "report/svg.h"

#include "base/unicode.h"
#include "report/escape.h"

#include <math.h>
#include <string.h>

/* In pixels. */
constexpr int CHART_WIDTH = 340;
constexpr int PLOT_TOP = 8;
constexpr int PLOT_RIGHT = CHART_WIDTH - 14;
constexpr int PLOT_HEIGHT = 200;
constexpr int ROW_HEIGHT = 22;

constexpr int MAX_ROW_NAME_WIDTH = 16; // in characters

of_axis of_make_empty_axis(const char *title)
{
    return (of_axis){.title = title, .low = INFINITY, .high = -INFINITY};
}

void of_extend_axis(of_axis *axis, double value)
{
    if (!isfinite(value)) return;
    axis->low = fmin(axis->low, value);
    axis->high = fmax(axis->high, value);
}

/* For a logarithmic axis of a few decades: the ticks are round multiples of powers of 10. */
static int compute_subdecade_ticks(of_axis axis, bool is_fine, double ticks[OF_MAX_TICKS])
{
    static const double FINE_MULTIPLES[] = {1, 1.25, 1.5, 2, 3, 5, 8},
                        COARSE_MULTIPLES[] = {1, 2, 5};
    const double *multiples = is_fine ? FINE_MULTIPLES : COARSE_MULTIPLES;
    int count = 0;
    for (int decade = 0; decade < 4; decade++) {
        for (int k = 0; k < (is_fine ? 7 : 3) && count < OF_MAX_TICKS; k++) {
            const double value = floor(axis.low) + decade + log10(multiples[k]);
            if (value >= axis.low && value <= axis.high) ticks[count++] = value;
        }
    }
    return count;
}

/* The step is the smallest of 1, 2 or 5 times a power of 10 that gives at most 6 intervals. */
int of_compute_ticks(of_axis axis, double ticks[OF_MAX_TICKS])
{
    const double min_step = axis.high / 6 - axis.low / 6;
    if (axis.is_logarithmic && min_step < 0.42)
        return compute_subdecade_ticks(axis, min_step < 0.13, ticks);
    const double power = pow(10, floor(log10(min_step)));
    double step = power * (min_step > 5 * power   ? 10
                           : min_step > 2 * power ? 5
                           : min_step > power     ? 2
                                                  : 1);
    if (axis.is_logarithmic || axis.has_integer_ticks) step = fmax(1, step);
    int count = 0;
    for (; count < OF_MAX_TICKS; count++) {
        ticks[count] = (ceil(axis.low / step - 1e-9) + count) * step;
        if (!(ticks[count] <= axis.high + 1e-9 * step)) break;
    }
    return count;
}

/* A narrow range far from 0 gets more digits, so that adjacent labels differ. */
void of_write_tick_label(of_text *out, of_axis axis, double value)
{
    if (axis.is_logarithmic) {
        of_append_format(out, fabs(value) > 4.5 ? "%.0e" : "%.5g", pow(10, value));
        return;
    }
    const double magnitude = fmax(fabs(axis.low), fabs(axis.high));
    const int digit_count =
        (int)fmin(15, fmax(magnitude < 1e6 ? 6 : 3, 3 + log10(magnitude / (axis.high - axis.low))));
    of_append_format(out, "%.*g", digit_count, value + 0.0); // adding 0 turns -0 into 0
}

/* Adds a margin at both ends, and gives an empty axis the range from 0 to 1. */
static void pad_axis(of_axis *axis)
{
    if (!(axis->low <= axis->high)) axis->low = 0, axis->high = 1;
    const double margin =
        axis->high > axis->low ? axis->high / 40 - axis->low / 40 : fmax(0.5, fabs(axis->low) / 4);
    if (isfinite(fabs(axis->low) + fabs(axis->high) + margin))
        axis->low -= margin, axis->high += margin;
}

/* Returns the position of `value` on `axis`, clamped to [0, 1]. */
static double get_axis_fraction(of_axis axis, double value)
{
    return fmax(0, fmin(1, (value / 2 - axis.low / 2) / (axis.high / 2 - axis.low / 2)));
}

static of_point convert_to_pixels(const of_chart *chart, of_point point)
{
    const double height_fraction = chart->row_names ? 1 - (point.y + 0.5) / (double)chart->row_count
                                                    : get_axis_fraction(chart->y, point.y);
    return (of_point){chart->left +
                          get_axis_fraction(chart->x, point.x) * (PLOT_RIGHT - chart->left),
                      chart->bottom - height_fraction * (chart->bottom - PLOT_TOP)};
}

/* Removes final UTF-8 characters until `name` leaves space for an ellipsis. */
static void truncate_row_name(char *name)
{
    for (size_t end = (size_t)of_min(4 * (int64_t)MAX_ROW_NAME_WIDTH, (int64_t)strlen(name));
         of_get_display_width(name) >= MAX_ROW_NAME_WIDTH; end--)
        if ((name[end] & 0xc0) != 0x80) name[end] = '\0';
}

/* A long name is truncated, and its tooltip has the full text. textLength makes wide glyphs fit. */
static void write_row_name(const of_chart *chart, int64_t row)
{
    of_text *out = chart->out;
    char *name = of_copy_printable(out->pool, chart->row_names[row]);
    if (!name) return;
    const int64_t width = of_get_display_width(name);
    of_append_format(out, "<text x=\"%.0f\" y=\"%.1f\" text-anchor=\"end\"", chart->left - 6,
                     convert_to_pixels(chart, (of_point){0, (double)row}).y + 4);
    if (width > MAX_ROW_NAME_WIDTH / 2)
        of_append_format(out, " textLength=\"%.0f\" lengthAdjust=\"spacingAndGlyphs\"",
                         6.3 * (double)of_min(width, MAX_ROW_NAME_WIDTH));
    of_append_string(out, "><title>");
    of_write_html_text(out, name);
    of_append_string(out, "</title>");
    if (width > MAX_ROW_NAME_WIDTH) truncate_row_name(name);
    of_write_html_text(out, name);
    of_append_format(out, "%s</text>\n", width > MAX_ROW_NAME_WIDTH ? "\u2026" : "");
}

/* Writes a grid line and a label for each tick of one axis. */
static void write_ticks(const of_chart *chart, bool is_horizontal)
{
    const of_axis axis = is_horizontal ? chart->x : chart->y;
    double ticks[OF_MAX_TICKS];
    const int tick_count = of_compute_ticks(axis, ticks);
    for (int k = 0; k < tick_count; k++) {
        const of_point pixel = convert_to_pixels(chart, (of_point){ticks[k], ticks[k]});
        if (is_horizontal)
            of_append_format(
                chart->out,
                "<path d=\"M%.1f %dV%.0f\" stroke=\"#8884\"/><text x=\"%.1f\" y=\"%.0f\">", pixel.x,
                PLOT_TOP, chart->bottom, pixel.x, chart->bottom + 15);
        else
            of_append_format(chart->out,
                             "<path d=\"M%.0f %.1fH%d\" stroke=\"#8884\"/>"
                             "<text x=\"%.0f\" y=\"%.1f\" text-anchor=\"end\">",
                             chart->left, pixel.y, PLOT_RIGHT, chart->left - 4, pixel.y + 4);
        of_write_tick_label(chart->out, axis, ticks[k]);
        of_append_string(chart->out, "</text>\n");
    }
}

static void write_caption_and_start_tag(const of_chart *chart)
{
    of_text *out = chart->out;
    const char *title = of_copy_printable(out->pool, chart->title);
    if (!title) return;
    of_append_format(out,
                     "<figure style=\"display: inline-block; vertical-align: top; width: %dpx; "
                     "max-width: 100%%; margin: 8px 8px 8px 0; break-inside: avoid\">\n"
                     "<figcaption style=\"font-weight: 600; overflow-wrap: anywhere\">",
                     CHART_WIDTH);
    of_write_html_text(out, title);
    of_append_format(out,
                     "</figcaption>\n<svg role=\"img\" viewBox=\"0 0 %d %.0f\" width=\"100%%\" "
                     "font-size=\"11\" font-family=\"sans-serif\" text-anchor=\"middle\" "
                     "fill=\"currentColor\" aria-label=\"",
                     CHART_WIDTH, chart->bottom + 36);
    of_write_html_text(out, title);
    of_append_string(out, "\">\n");
}

void of_begin_chart(of_chart *chart)
{
    pad_axis(&chart->x);
    pad_axis(&chart->y);
    chart->left = chart->row_names ? 112 : 58;
    chart->bottom = PLOT_TOP + (chart->row_names ? ROW_HEIGHT * (double)of_max(3, chart->row_count)
                                                 : PLOT_HEIGHT);
    write_caption_and_start_tag(chart);
    write_ticks(chart, /* is_horizontal */ true);
    for (int64_t row = 0; chart->row_names && row < chart->row_count; row++)
        write_row_name(chart, row);
    of_append_format(chart->out, "<text x=\"%.0f\" y=\"%.0f\">%s</text>\n",
                     (chart->left + PLOT_RIGHT) / 2, chart->bottom + 31, chart->x.title);
    if (chart->row_names) return;
    write_ticks(chart, /* is_horizontal */ false);
    of_append_format(chart->out, "<text transform=\"translate(10 %.0f) rotate(-90)\">%s</text>\n",
                     (PLOT_TOP + chart->bottom) / 2, chart->y.title);
}

void of_end_chart(const of_chart *chart) { of_append_string(chart->out, "</svg>\n</figure>\n"); }

/* A point that is not finite breaks a line, but not the outline of a band. */
void of_draw_polyline(const of_chart *chart, const of_point *points, int64_t point_count,
                      of_line_style style, const char *colour)
{
    // Each ends with the name of the attribute that takes the colour.
    static const char *const ATTRIBUTES[] = {
        [OF_THICK_LINE] = "fill=\"none\" stroke-width=\"2\" stroke",
        [OF_THIN_LINE] = "fill=\"none\" stroke",
        [OF_DASHED_LINE] = "fill=\"none\" stroke-dasharray=\"4 3\" stroke",
        [OF_FILLED_BAND] = "opacity=\".18\" fill"};
    of_append_format(chart->out, "<path %s=\"%s\" d=\"", ATTRIBUTES[style], colour);
    bool is_connected = false;
    for (int64_t k = 0; k < point_count; k++) {
        const bool is_finite = isfinite(points[k].x) && isfinite(points[k].y);
        const of_point pixel = convert_to_pixels(chart, points[k]);
        if (is_finite)
            of_append_format(chart->out, "%c%.1f %.1f", is_connected ? 'L' : 'M', pixel.x, pixel.y);
        is_connected = is_finite || (is_connected && style == OF_FILLED_BAND);
    }
    of_append_string(chart->out, "\"/>\n");
}

void of_draw_segment(const of_chart *chart, of_point start, of_point end, of_line_style style,
                     const char *colour)
{
    of_draw_polyline(chart, (of_point[]){start, end}, 2, style, colour);
}

void of_draw_marker(const of_chart *chart, of_point point, of_marker marker, const char *colour)
{
    if (!isfinite(point.x) || !isfinite(point.y)) return;
    const of_point pixel = convert_to_pixels(chart, point);
    if (marker == OF_CROSS)
        of_append_format(chart->out, "<path d=\"M%.1f %.1fl6 6m0-6l-6 6\" stroke=\"%s\"/>\n",
                         pixel.x - 3, pixel.y - 3, colour);
    else
        of_append_format(chart->out,
                         "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3.2\" stroke-width=\"1.5\" "
                         "stroke=\"%s\" fill=\"%s\"/>\n",
                         pixel.x, pixel.y, colour, marker == OF_OPEN_CIRCLE ? "none" : colour);
}
