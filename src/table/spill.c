/* Packs and unpacks the columns of spilled batches.
 *
 * A number that was written with few digits is stored as an integer with a decimal scale: dividing
 * the integer by that power of 10 gives the same double as parsing the text did. The minimum
 * integer of each width is the sentinel for a missing number. */
#include "table/spill.h"

#include "base/descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <string.h>

constexpr int MAX_DECIMAL_DIGITS = 9;
constexpr int STRIP_ROW_COUNT = 256;
constexpr int SAMPLE_ROW_COUNT = 16;
constexpr int READ_AHEAD_SIZE = 4 << 20;

static const double POWERS_OF_TEN[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};

/* rint for magnitudes under 2^51, in a form that compilers vectorise. */
static inline double round_to_integer(double x) { return x + 0x1.8p52 - 0x1.8p52; }

static int8_t choose_integer_width(double max_magnitude)
{
    return (int8_t)(max_magnitude <= INT8_MAX ? 1 : max_magnitude <= INT16_MAX ? 2 : 4);
}

static int32_t get_missing_sentinel(int width)
{
    return width == 1 ? INT8_MIN : width == 2 ? INT16_MIN : INT32_MIN;
}

/* Converts `count` integers to `width` bytes each, and maps the missing sentinel. `source` and
 * `target` may be the same array. */
static void narrow_integers(const int32_t *source, int64_t count, int width, char *target)
{
    for (int64_t i = 0; width == 1 && i < count; i++)
        target[i] = (char)(source[i] == INT32_MIN ? INT8_MIN : source[i]);
    for (int64_t i = 0; width == 2 && i < count; i++) {
        const int16_t value = (int16_t)(source[i] == INT32_MIN ? INT16_MIN : source[i]);
        memcpy(target + 2 * i, &value, sizeof value);
    }
    if (width == 4) memmove(target, source, (size_t)count * sizeof *source);
}

/* Writes `values` in the smallest width that holds them. The offset of the result is not set. */
static of_packed_column pack_integers(const int32_t *values, int64_t count, int decimal_digits,
                                      char *target)
{
    int32_t max_magnitude = 0;
    for (int64_t i = 0; i < count; i++) {
        const int32_t magnitude = values[i] == INT32_MIN ? 0
                                  : values[i] < 0        ? -values[i]
                                                         : values[i];
        max_magnitude = magnitude > max_magnitude ? magnitude : max_magnitude;
    }
    narrow_integers(values, count, choose_integer_width(max_magnitude), target);
    return (of_packed_column){0, choose_integer_width(max_magnitude), (int8_t)decimal_digits};
}

/* Multiplies `values` by 10^decimal_digits and rounds them. Returns false if that loses
 * information. */
static bool scale_to_integers(const double *values, int64_t count, int decimal_digits,
                              int32_t *scaled)
{
    const double power = POWERS_OF_TEN[decimal_digits];
    double inexact_count = 0;
#pragma omp simd reduction(+ : inexact_count)
    for (int64_t i = 0; i < count; i++) {
        const double rounded = round_to_integer(values[i] * power),
                     stored = fabs(rounded) <= INT32_MAX ? rounded : INT32_MIN;
        inexact_count += fabs(stored / power - values[i]) > 0 || rounded == INT32_MIN ? 1 : 0;
        scaled[i] = (int32_t)stored;
    }
    return inexact_count == 0;
}

/* Writes `values` as scaled integers, floats or doubles, whichever is the first that is lossless.
 * Each scale is tried on a sample before all rows. */
static of_packed_column pack_numbers(const double *values, int64_t count, char *target)
{
    for (int decimal_digits = 0; decimal_digits <= MAX_DECIMAL_DIGITS; decimal_digits++)
        if (scale_to_integers(values, of_min(count, SAMPLE_ROW_COUNT), decimal_digits,
                              (void *)target) &&
            scale_to_integers(values, count, decimal_digits, (void *)target))
            return pack_integers((void *)target, count, decimal_digits, target);
    float *floats = (void *)target;
    int64_t i = 0;
    while (i < count && !(fabs(values[i]) > 1e38) &&
           !(fabs((floats[i] = (float)values[i]) - values[i]) > 0))
        i++;
    if (i < count) memcpy(target, values, (size_t)count * sizeof *values);
    return (of_packed_column){0, i < count ? 8 : 4, -1};
}

static void write_bytes(of_spill *spill, const char *source, int64_t byte_count, int64_t offset)
{
    if (!spill->error_number && !of_write_at(spill->descriptor, source, byte_count, offset))
        spill->error_number = errno;
}

static void read_bytes(of_spill *spill, char *target, int64_t byte_count, int64_t offset)
{
    const int64_t read_count = of_read_fully(spill->descriptor, target, byte_count, offset);
    if (read_count == byte_count) return;
    if (!spill->error_number) spill->error_number = read_count < 0 ? errno : EIO;
    memset(target, 0, (size_t)byte_count);
}

oddsfit_status of_fail_spill_file(const of_spill *spill, oddsfit_error *error)
{
    if (!spill->path) return of_fail_temporary_file(error);
    return OF_FAIL_IO(error, "keep a shard of the data in", spill->path,
                      "the directory must be writable and have enough free space");
}

/* Fletcher's checksum of the 64-bit words. Each word's halves are mixed first, so that sign bits do
 * not overflow out of the sums. */
static uint64_t compute_digest(const of_batch *batch, const char *bytes)
{
    uint64_t sum = 0, sum_of_sums = 0;
    for (int64_t offset = 0; offset < batch->packed_size; offset += 8) {
        uint64_t word = 0;
        memcpy(&word, bytes + offset, sizeof word);
        sum_of_sums += sum += word ^ word >> 32;
    }
    return of_mix_bits(of_mix_bits(sum + (uint64_t)batch->first_line) ^ sum_of_sums);
}

void of_spill_batch(of_spill *spill, of_batch *batch, int64_t column_count, char *buffer)
{
    for (int64_t k = -1; k < column_count; k++) { /* column -1 is the line offsets */
        const of_batch_column batch_column =
            k < 0 ? (of_batch_column){.codes = batch->line_offsets} : batch->columns[k];
        of_packed_column packed =
            batch_column.codes
                ? pack_integers(batch_column.codes, batch->row_count, 0,
                                buffer + batch->packed_size)
                : pack_numbers(batch_column.numbers, batch->row_count, buffer + batch->packed_size);
        const int64_t used_size = batch->row_count * packed.width,
                      padded_size = of_round_up(used_size, 8);
        memset(buffer + batch->packed_size + used_size, 0, (size_t)(padded_size - used_size));
        packed.offset = batch->packed_size;
        batch->packed_size += padded_size;
        *(k < 0 ? &batch->packed_line_offsets : &batch->columns[k].packed) = packed;
    }
    const int64_t offset = batch->packed_line_offsets.offset =
        atomic_fetch_add(&spill->size, batch->packed_size);
    for (int64_t k = 0; k < column_count; k++) batch->columns[k].packed.offset += offset;
    batch->spill = spill;
    batch->line_offsets = nullptr;
    if (spill->path) atomic_fetch_add(&spill->digest, compute_digest(batch, buffer));
    write_bytes(spill, buffer, batch->packed_size, offset);
}

/* Threads alternate between different parts of the file, which defeats the kernel's detection of
 * sequential access, so the read-ahead is requested explicitly. */
void of_load_batch(const of_batch *batch, char *buffer, of_batch *copy)
{
    const int64_t start = batch->packed_line_offsets.offset, end = start + batch->packed_size;
    if (start / READ_AHEAD_SIZE != end / READ_AHEAD_SIZE)
        posix_fadvise(batch->spill->descriptor, end, 2 * (off_t)READ_AHEAD_SIZE,
                      POSIX_FADV_WILLNEED);
    read_bytes(batch->spill, buffer, batch->packed_size, start);
    *copy = *batch;
    copy->loaded_bytes = buffer;
}

/* Moves the values of the unflagged rows to the front. Constant arguments for `width` let the
 * compiler inline the move. */
static inline void compact_rows(char *values, size_t width, const uint8_t *flags, int64_t row_count)
{
    for (int64_t i = 0, retained_count = 0; i < row_count; retained_count += !flags[i++])
        memmove(values + (size_t)retained_count * width, values + (size_t)i * width, width);
}

/* Removes the flagged rows from a column that is stored outside the batch's block. */
static void drop_appended_rows(const of_batch *batch, of_packed_column column, const uint8_t *flags)
{
    char bytes[STRIP_ROW_COUNT * sizeof(double)];
    for (int64_t first_row = 0, retained_count = 0; first_row < batch->row_count;
         first_row += STRIP_ROW_COUNT) {
        const int64_t row_count = of_min(STRIP_ROW_COUNT, batch->row_count - first_row);
        read_bytes(batch->spill, bytes, row_count * column.width,
                   column.offset + first_row * column.width);
        compact_rows(bytes, (size_t)column.width, flags + first_row, row_count);
        const int64_t offset = column.offset + retained_count * column.width;
        int64_t strip_count = 0;
        for (int64_t i = 0; i < row_count; i++) strip_count += !flags[first_row + i];
        write_bytes(batch->spill, bytes, strip_count * column.width, offset);
        retained_count += strip_count;
    }
}

void of_drop_packed_rows(of_batch *batch, int64_t column_count, char *buffer, const uint8_t *flags)
{
    const int64_t start = batch->packed_line_offsets.offset, row_count = batch->row_count;
    for (int64_t k = -1; k < column_count; k++) { /* column -1 is the line offsets */
        const of_packed_column column =
            k < 0 ? batch->packed_line_offsets : batch->columns[k].packed;
        if (column.offset - start >= batch->packed_size) {
            drop_appended_rows(batch, column, flags);
            continue;
        }
        char *values = buffer + (column.offset - start);
        if (column.width == 8)
            compact_rows(values, 8, flags, row_count);
        else if (column.width == 4)
            compact_rows(values, 4, flags, row_count);
        else
            compact_rows(values, column.width == 2 ? 2 : 1, flags, row_count);
    }
    for (int64_t i = 0; i < row_count; i++) batch->row_count -= flags[i] != 0;
    write_bytes(batch->spill, buffer, batch->packed_size, start);
}

of_packed_column of_allocate_packed_codes(const of_batch *batch)
{
    return (of_packed_column){
        atomic_fetch_add(&batch->spill->size, of_round_up(4 * batch->row_count, 8)), 4, 0};
}

void of_store_codes(const of_batch *batch, of_packed_column column, int64_t first_row,
                    int64_t row_count, const int32_t *codes)
{
    char bytes[STRIP_ROW_COUNT * sizeof *codes];
    for (int64_t strip_start = 0; strip_start < row_count; strip_start += STRIP_ROW_COUNT) {
        narrow_integers(codes + strip_start, of_min(STRIP_ROW_COUNT, row_count - strip_start),
                        column.width, bytes);
        write_bytes(batch->spill, bytes,
                    of_min(STRIP_ROW_COUNT, row_count - strip_start) * column.width,
                    column.offset + (first_row + strip_start) * column.width);
    }
}

of_packed_column of_append_numbers(const of_batch *batch, const double *numbers)
{
    const int64_t byte_count = batch->row_count * (int64_t)sizeof *numbers;
    const of_packed_column column = {atomic_fetch_add(&batch->spill->size, byte_count),
                                     sizeof *numbers, -1};
    write_bytes(batch->spill, (const char *)numbers, byte_count, column.offset);
    return column;
}

/* Returns the packed bytes of a range of rows, from the loaded block or else read into `scratch`.
 */
static const void *fetch_packed_rows(const of_batch *batch, of_packed_column column,
                                     int64_t first_row, int64_t row_count, void *scratch)
{
    const int64_t offset = column.offset + first_row * column.width,
                  block_offset = offset - batch->packed_line_offsets.offset;
    if (batch->loaded_bytes && block_offset < batch->packed_size)
        return batch->loaded_bytes + block_offset;
    read_bytes(batch->spill, scratch, row_count * column.width, offset);
    return scratch;
}

/* Returns the values as 32-bit integers: `source` itself if they already are, or else `scratch`. */
static const int32_t *widen_integers(const void *source, int64_t count, int width, int32_t *scratch)
{
    for (int64_t i = 0; width == 1 && i < count; i++)
        scratch[i] = (int32_t)((const int8_t *)source)[i];
    for (int64_t i = 0; width == 2 && i < count; i++) scratch[i] = ((const int16_t *)source)[i];
    return width == 4 ? source : scratch;
}

void of_unpack_codes(const of_batch *batch, of_packed_column column, int64_t first_row,
                     int64_t row_count, int32_t *codes)
{
    for (int64_t strip_start = 0; strip_start < row_count; strip_start += STRIP_ROW_COUNT) {
        int32_t raw[STRIP_ROW_COUNT];
        const int64_t strip_count = of_min(STRIP_ROW_COUNT, row_count - strip_start);
        memmove(codes + strip_start,
                widen_integers(
                    fetch_packed_rows(batch, column, first_row + strip_start, strip_count, raw),
                    strip_count, column.width, codes + strip_start),
                (size_t)strip_count * sizeof *codes);
    }
}

/* The inverse of scale_to_integers. */
static void scale_to_doubles(const int32_t *restrict values, int64_t count, of_packed_column column,
                             double *restrict numbers)
{
    const double power = POWERS_OF_TEN[column.decimal_digits];
    const int32_t sentinel = get_missing_sentinel(column.width);
    int32_t has_missing = 0;
    for (int64_t i = 0; i < count; i++) has_missing |= -(values[i] == sentinel);
    for (int64_t i = 0; column.decimal_digits == 0 && i < count; i++) numbers[i] = values[i];
    for (int64_t i = 0; column.decimal_digits > 0 && i < count; i++) numbers[i] = values[i] / power;
    for (int64_t i = 0; has_missing && i < count; i++)
        numbers[i] = values[i] == sentinel ? NAN : numbers[i];
}

void of_unpack_numbers(const of_batch *batch, of_packed_column column, int64_t first_row,
                       int64_t row_count, double *numbers)
{
    for (int64_t strip_start = 0; strip_start < row_count; strip_start += STRIP_ROW_COUNT) {
        double raw[STRIP_ROW_COUNT];
        int32_t wide[STRIP_ROW_COUNT];
        const int64_t strip_count = of_min(STRIP_ROW_COUNT, row_count - strip_start);
        const void *source =
            fetch_packed_rows(batch, column, first_row + strip_start, strip_count, raw);
        if (column.decimal_digits >= 0)
            scale_to_doubles(widen_integers(source, strip_count, column.width, wide), strip_count,
                             column, numbers + strip_start);
        else if (column.width == 8)
            memcpy(numbers + strip_start, source, (size_t)strip_count * sizeof *numbers);
        else
            for (int64_t i = 0; i < strip_count; i++)
                numbers[strip_start + i] = ((const float *)source)[i];
    }
}
