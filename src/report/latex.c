/* Translates Unicode characters to commands of the LaTeX kernel. */
#include "report/latex.h"

#include <string.h>
#include <utf8proc.h>

/* The LaTeX kernel declares the T1 encoding, but does not select it. */
#define IN_T1(command) "{\\fontencoding{T1}\\selectfont" command "}"

constexpr int32_t LATIN_EXTENDED_B = 0x180;
constexpr int32_t OGONEK = 0x328;
constexpr int MAX_DECOMPOSITION_LENGTH = 18;

typedef struct {
    int32_t character;
    const char *command;
} latex_spelling;

// clang-format off
static const latex_spelling SYMBOLS[] = {
    {'\\', "\\textbackslash{}"}, {'~', "\\textasciitilde{}"}, {'^', "\\textasciicircum{}"},
    {'<', "\\textless{}"}, {'>', "\\textgreater{}"}, {'|', "\\textbar{}"},
    {'"', "\\texttt{\\char34}"}, {'`', "\\textasciigrave{}"}, {U'μ', "\\textmu{}"},
    {U'≤', "$\\leq$"}, {U'≥', "$\\geq$"}, {U'⩽', "$\\leq$"}, {U'⩾', "$\\geq$"}, {U'≦', "$\\leq$"},
    {U'≧', "$\\geq$"}, {U'−', "$-$"}, {U'≈', "$\\approx$"}, {U'≠', "$\\neq$"}, {U'≡', "$\\equiv$"},
    {U'∼', "$\\sim$"}, {U'≃', "$\\simeq$"}, {U'≅', "$\\cong$"}, {U'≪', "$\\ll$"}, {U'≫', "$\\gg$"},
    {U'∞', "$\\infty$"}, {U'∓', "$\\mp$"}, {U'√', "$\\surd$"}, {U'∑', "$\\sum$"}, {U'∏', "$\\prod$"},
    {U'∫', "$\\int$"}, {U'∂', "$\\partial$"}, {U'∆', "$\\Delta$"}, {U'∈', "$\\in$"},
    {U'∉', "$\\notin$"}, {U'∩', "$\\cap$"}, {U'∪', "$\\cup$"}, {U'∧', "$\\wedge$"}, {U'∨', "$\\vee$"},
    {U'∅', "$\\emptyset$"}, {U'∝', "$\\propto$"}, {U'⋅', "$\\cdot$"}, {U'∙', "$\\bullet$"},
    {U'∗', "$\\ast$"}, {U'∕', "/"}, {U'′', "$'$"}, {U'↔', "$\\leftrightarrow$"},
    {U'⇒', "$\\Rightarrow$"}, {U'⇐', "$\\Leftarrow$"}, {U'⇔', "$\\Leftrightarrow$"},
    {U'✓', "$\\surd$"}, {U'✗', "$\\times$"}, {U'★', "$\\star$"}, {U'ʻ', "{`}"}, {U'ʼ', "{'}"},
    {0x200b, "{}"}, {0x200d, "{}"}, {0x200e, "{}"}, {0x200f, "{}"}, {0x2060, "{}"},
    {U'Ð', IN_T1("\\DH")}, {U'ð', IN_T1("\\dh")}, {U'Þ', IN_T1("\\TH")}, {U'þ', IN_T1("\\th")},
    {U'Đ', IN_T1("\\DJ")}, {U'đ', IN_T1("\\dj")}, {U'Ŋ', IN_T1("\\NG")}, {U'ŋ', IN_T1("\\ng")},
    {U'«', IN_T1("\\guillemotleft")}, {U'»', IN_T1("\\guillemotright")},
    {U'‹', IN_T1("\\guilsinglleft")}, {U'›', IN_T1("\\guilsinglright")},
    {U'„', IN_T1("\\quotedblbase")}, {U'‚', IN_T1("\\quotesinglbase")},
    {U'Ħ', "\\mbox{\\rlap{\\raisebox{.7ex}{--}}H}"}, {U'ħ', "\\mbox{\\rlap{\\raisebox{.7ex}{-}}h}"},
    {U'Ŧ', "\\mbox{\\rlap{\\kern.2em\\raisebox{.3ex}{-}}T}"}, {U'ŧ', "\\mbox{\\rlap{-}t}"},
    {U'ĸ', "\\textsc{k}"}, {U'ẞ', "\\SS{}"}, {}};

static const latex_spelling GREEK_LETTERS[] = {
    {U'α', "\\alpha"}, {U'β', "\\beta"}, {U'γ', "\\gamma"}, {U'δ', "\\delta"}, {U'ε', "\\varepsilon"},
    {U'ζ', "\\zeta"}, {U'η', "\\eta"}, {U'θ', "\\theta"}, {U'ι', "\\iota"}, {U'κ', "\\kappa"},
    {U'λ', "\\lambda"}, {U'ν', "\\nu"}, {U'ξ', "\\xi"}, {U'ο', "o"}, {U'π', "\\pi"}, {U'ρ', "\\rho"},
    {U'σ', "\\sigma"}, {U'τ', "\\tau"}, {U'υ', "\\upsilon"}, {U'φ', "\\varphi"}, {U'χ', "\\chi"},
    {U'ψ', "\\psi"}, {U'ω', "\\omega"}, {U'Γ', "\\Gamma"}, {U'Δ', "\\Delta"}, {U'Θ', "\\Theta"},
    {U'Λ', "\\Lambda"}, {U'Ξ', "\\Xi"}, {U'Π', "\\Pi"}, {U'Σ', "\\Sigma"}, {U'Φ', "\\Phi"},
    {U'Ψ', "\\Psi"}, {U'Ω', "\\Omega"}, {}};

/* By combining character. Each command takes the base letter as its argument. */
static const latex_spelling ACCENTS[] = {
    {0x300, "\\`"}, {0x301, "\\'"}, {0x302, "\\^"}, {0x303, "\\~"}, {0x304, "\\="}, {0x306, "\\u"},
    {0x307, "\\."}, {0x308, "\\\""}, {0x30a, "\\r"}, {0x30b, "\\H"}, {0x30c, "\\v"}, {0x323, "\\d"},
    {0x326, "\\textcommabelow"}, {0x327, "\\c"}, {OGONEK, "\\fontencoding{T1}\\selectfont\\k"},
    {0x331, "\\b"}, {}};
// clang-format on

static const char *find_command(const latex_spelling *spellings, int32_t character)
{
    while (spellings->character && spellings->character != character) spellings++;
    return spellings->command;
}

static bool is_greek(int32_t character)
{
    return (character >= 0x370 && character < 0x400) || (character >= 0x1f00 && character < 0x2000);
}

/* Returns U+FFFD, with a length of 1, for a byte that is not UTF-8. */
static int32_t decode_character(const char *text, int64_t *length)
{
    int32_t character = 0;
    *length = of_max(1, utf8proc_iterate((const uint8_t *)text, -1, &character));
    return character < 0 ? 0xfffd : character;
}

/* Writes an ASCII letter under its combining accents. Returns false for any other sequence. */
static bool write_accented_letter(of_text *out, const int32_t *parts, int64_t count)
{
    if (count < 2 || (parts[0] | 0x20) < 'a' || (parts[0] | 0x20) > 'z') return false;
    for (int64_t k = 1; k < count; k++)
        if (!find_command(ACCENTS, parts[k])) return false;
    for (int64_t k = count - 1; k > 0; k--)
        of_append_format(out, "{%s{", find_command(ACCENTS, parts[k]));
    const bool is_dotless = parts[0] == 'i' && parts[1] < 0x323;
    of_append_format(out, "%s%c", is_dotless ? "\\" : "", parts[0]);
    for (int64_t k = 1; k < count; k++) of_append_string(out, "}}");
    return true;
}

/* Writes a character through its compatibility decomposition, such as a subscript 2 or the ligature
 * fi. Returns false if LaTeX has the character itself, or does not have its parts. */
static bool write_decomposed(of_text *out, int32_t character)
{
    int32_t parts[MAX_DECOMPOSITION_LENGTH];
    const int64_t count = utf8proc_decompose_char(character, parts, MAX_DECOMPOSITION_LENGTH,
                                                  UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT, &(int){});
    if (count < 1 || count > MAX_DECOMPOSITION_LENGTH || parts[0] == character) return false;
    const int type = utf8proc_get_property(character)->decomp_type;
    if (character < LATIN_EXTENDED_B && parts[count - 1] != OGONEK && (character < 0x100 || !type))
        return false;
    if (write_accented_letter(out, parts, count)) return true;
    char text[4 * MAX_DECOMPOSITION_LENGTH + 1] = {}, *end = text;
    for (int64_t k = 0; k < count; k++) {
        if (parts[k] >= 0x100 && parts[k] != U'⁄' && !find_command(SYMBOLS, parts[k]) &&
            !find_command(GREEK_LETTERS, parts[k]))
            return false;
        end += utf8proc_encode_char(parts[k], (uint8_t *)end);
    }
    of_append_string(out, type == UTF8PROC_DECOMP_TYPE_SUB     ? "\\textsubscript{"
                          : type == UTF8PROC_DECOMP_TYPE_SUPER ? "\\textsuperscript{"
                                                               : "{");
    of_write_latex_text(out, text);
    of_append_string(out, "}");
    return true;
}

/* Braces keep a character from joining a ligature, or from being read as part of a row's end. */
static void write_ascii(of_text *out, char character, int32_t next)
{
    const bool is_braced =
        strchr("[]*", character) || (strchr("-,'", character) && next == character);
    of_append_format(out,
                     strchr("#$%&_{}", character) ? "\\%c"
                     : is_braced                  ? "{%c}"
                                                  : "%c",
                     character);
}

void of_write_latex_text(of_text *out, const char *text)
{
    int32_t previous = 0;
    for (int64_t length = 0; *text; text += length) {
        const int32_t character = decode_character(text, &length),
                      next = decode_character(text + length, &(int64_t){});
        const char *symbol = find_command(SYMBOLS, character);
        /* A single Greek letter is a symbol, as in TNF-alpha. A Greek word is text. */
        const char *greek_letter =
            is_greek(previous) || is_greek(next) ? nullptr : find_command(GREEK_LETTERS, character);
        if (symbol)
            of_append_string(out, symbol);
        else if (greek_letter)
            of_append_format(out, "$%s$", greek_letter);
        else if (character < 0x80)
            write_ascii(out, *text, next);
        else if (!write_decomposed(out, character))
            of_append_bytes(out, text, length);
        previous = character;
    }
}
