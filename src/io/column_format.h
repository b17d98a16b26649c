/* The format of a column in the training data. A model records it to parse and check new data. */
#ifndef OF_IO_COLUMN_FORMAT_H
#define OF_IO_COLUMN_FORMAT_H

/* The notation of a factor whose levels are value labels, some of which are numbers. */
#define OF_VALUE_LABEL_NOTATION "value labels"

/* Each string is "" if it is unknown or does not apply. */
typedef struct {
    const char *column_name;
    const char *separator; /* the file's field separator */
    const char *notation;  /* a decimal mark, "dmy", "mdy" or OF_VALUE_LABEL_NOTATION */
    const char *unit;      /* "%", a currency symbol, "date" or "time" */
    /* The range in a sample of the rows; infinite or NaN if it is unknown. A fit records the means
     * of the smallest and of the largest values. */
    double low, high;
} of_column_format;

#endif
