/* Returns the level that equals `value` exactly, or else to a relative `tolerance`; or NaN. */
static double find_numeric_level(double value, const double *levels, int count, double tolerance)
{
    for (int k = 0; k < count; k++)
        if (value == levels[k]) return k;
    for (int k = 0; k < count; k++)
        if (fabs(value - levels[k]) <= tolerance * fabs(levels[k])) return k;
    return NAN;
}
