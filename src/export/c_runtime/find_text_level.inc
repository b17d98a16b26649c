struct spelling { const char *text; int level; };

static int compare_spelling(const void *text, const void *spelling)
{
    return strcmp((const char *)text, ((const struct spelling *)spelling)->text);
}

/* Returns the level that `text` matches exactly, or else without its outer spaces; or NaN.
 * `case_pairs` is NULL if letter case matters, and otherwise lists each non-ASCII upper-case letter
 * followed by its lower-case form. */
static double find_text_level(const char *text, const struct spelling *spellings, size_t count,
                              const char *const *case_pairs)
{
    char normalised[MAX_LABEL_LENGTH + 8];
    size_t length = 0;
    if (!text) return NAN;
    const void *match = bsearch(text, spellings, count, sizeof *spellings, compare_spelling);
    const char *end = text + strlen(text);
    while (*text == ' ') text++;
    while (end > text && end[-1] == ' ') end--;
    while (!match && text < end && length <= MAX_LABEL_LENGTH) {
        const char *const *pair = case_pairs;
        while (pair && *pair && strncmp(text, *pair, strlen(*pair)) != 0) pair += 2;
        if (pair && *pair) {
            memcpy(normalised + length, pair[1], strlen(pair[1]));
            text += strlen(pair[0]), length += strlen(pair[1]);
        } else {
            normalised[length++] = (char)(pair && *text >= 'A' && *text <= 'Z' ? *text + 32 : *text);
            text++;
        }
    }
    normalised[length] = 0;
    if (!match) match = bsearch(normalised, spellings, count, sizeof *spellings, compare_spelling);
    return match ? (double)((const struct spelling *)match)->level : NAN;
}
