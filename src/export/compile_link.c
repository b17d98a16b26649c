/* Translates the expressions in of_link.inverse_steps into a program's language. */
#include "export/compile_link.h"

#include <string.h>

/* Advances `*cursor` past `token` if the text starts with it. */
static bool consume_token(const char **cursor, const char *token)
{
    const bool is_match = strncmp(*cursor, token, strlen(token)) == 0;
    if (is_match) *cursor += strlen(token);
    return is_match;
}

/* Returns `expression` as a template. The functions have one argument, so the only commas are
 * those of an if(), which encloses the whole expression. */
static const char *translate_expression(const char *expression, const of_link_syntax *syntax,
                                        of_pool *pool)
{
    of_text template = {.pool = pool};
    const char *cursor = expression;
    const bool is_conditional = consume_token(&cursor, "if(");
    const char *end = cursor + strlen(cursor) - is_conditional;
    if (is_conditional) of_append_string(&template, syntax->if_start);
    for (int comma_count = 0; cursor < end;) {
        if (consume_token(&cursor, "exp("))
            of_append_string(&template, syntax->exp);
        else if (consume_token(&cursor, "abs("))
            of_append_string(&template, syntax->abs);
        else if (consume_token(&cursor, ","))
            of_append_string(&template, comma_count++ == 0 ? syntax->if_then : syntax->if_else);
        else
            of_append_bytes(&template, cursor++, 1);
    }
    if (is_conditional) of_append_string(&template, syntax->if_end);
    return of_get_string(&template);
}

/* Every step has the same guard, so none is evaluated where it could overflow or underflow. Where
 * the guard applies, only the last step's value is used. */
of_operand of_compile_inverse_link(of_program *program, const of_link *link, of_operand eta)
{
    const of_language *language = program->language;
    int step_count = 0;
    while (link->inverse_steps[step_count]) step_count++;
    of_operand *results = OF_NEW(program->pool, of_operand, 1 + step_count);
    if (!results) return eta;
    results[0] = eta;
    for (int k = 0; k < step_count; k++) {
        const char *template =
            translate_expression(link->inverse_steps[k], &language->link_syntax, program->pool);
        if (program->pool->has_failed) return eta;
        OF_APPEND_TEMPLATE(program, language->templates.link_guard_start, eta,
                           of_make_constant(link->min_eta), of_make_constant(link->max_eta),
                           of_make_constant(of_evaluate_link(link, 0).probability));
        of_append_template(program, template, results);
        of_append_code(program, language->templates.link_guard_end);
        results[k + 1] = of_finish_step(program);
    }
    return results[step_count];
}
