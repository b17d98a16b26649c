struct coefficient { int index; double value; };

/* The list of coefficients ends with the index -1. */
static double compute_dot_product(const double *numbers, const struct coefficient *entry, double scale)
{
    double sum = 0;
    for (; entry->index >= 0; entry++) sum += entry->value * scale * numbers[entry->index];
    return sum;
}
