#include "formats/flame/flame.h"

#include <math.h>
#include <xxhash.h>

enum { ROW_HEIGHT = 17, HEADING_HEIGHT = 48, MAX_DEPTH = 1024 };

static constexpr double NARROWEST_SHARE = 0.0001;

/* Each frame is an inner <svg>, which clips its label. A click zooms, and / searches. */
static const char style_and_script[] =
    "<style>text{font:12px sans-serif;pointer-events:none}#frames svg{cursor:pointer}"
    "#frames rect{stroke:#fff;stroke-width:.5}#frames .found rect{fill:#d6f}</style>\n"
    "<script><![CDATA[\n"
    "const frames = [...document.querySelectorAll('#frames svg')].map(node => ({node,\n"
    "  x: +node.dataset.x, width: +node.dataset.width, name: node.lastChild.textContent}));\n"
    "function zoom(to) {\n"
    "  for (const {node, x, width} of frames) {\n"
    "    const left = Math.max(x, to.x), right = Math.min(x + width, to.x + to.width);\n"
    "    node.setAttribute('x', 100 * (left - to.x) / to.width + '%');\n"
    "    node.setAttribute('width', 100 * Math.max(right - left, 0) / to.width + '%');\n"
    "  }\n"
    "}\n"
    "for (const frame of frames) frame.node.onclick = () => zoom(frame);\n"
    "onkeydown = event => {\n"
    "  if (event.key === 'Escape') zoom(frames[0]);\n"
    "  if (event.key !== '/') return;\n"
    "  const wanted = prompt('Mark the frames whose name holds');\n"
    "  for (const {node, name} of frames)\n"
    "    node.classList.toggle('found', Boolean(wanted) && name.includes(wanted));\n"
    "};\n"
    "]]></script>\n";

static struct flame_node *child_named(struct flame *flame, struct flame_node *parent,
                                      struct span frame)
{
    const struct text *name = text_intern(&flame->names, frame);
    uint64_t key = (uint64_t)parent->number << 32 | name->number;
    struct flame_node *child = map_get(&flame->nodes, key);

    if (child)
        return child;
    child = *array_push(&parent->children) = allocate(1, sizeof *child);
    map_put(&flame->nodes, key, child);
    child->name = name;
    child->number = flame->nodes.count;
    return child;
}

void flame_add(struct flame *flame, const struct span *frames, size_t count, enum flame_side side,
               double weight)
{
    struct flame_node *node = &flame->root;

    node->weights[side] += weight;
    for (size_t i = 0; i < MIN(count, MAX_DEPTH); i++) {
        node = child_named(flame, node, frames[i]);
        node->weights[side] += weight;
    }
}

static void free_node(void *node)
{
    free(((struct flame_node *)node)->children.items);
    free(node);
}

void flame_clear(struct flame *flame)
{
    free(flame->root.children.items);
    map_clear(&flame->nodes, free_node);
    text_pool_clear(&flame->names);
}

struct drawing {
    struct buffer *out;
    const char *unit;
    double total;
    bool is_differential;
    int bottom;
};

static double weight_of(const struct flame_node *node)
{
    return node->weights[FLAME_SHOWN] + node->weights[FLAME_BASE];
}

static int depth_of(const struct flame_node *node, double total)
{
    int deepest = 0;

    array_each (child, &node->children) {
        int depth = weight_of(*child) >= NARROWEST_SHARE * total ? depth_of(*child, total) : 0;

        deepest = MAX(deepest, depth);
    }
    return deepest + 1;
}

/* XML has no way to write control characters, or U+FFFE and U+FFFF. */
void put_xml_text(struct buffer *out, struct span text)
{
    struct buffer printable = {};

    put_printable(&printable, text);
    for (const char *next = buffer_string(&printable); *next; next++) {
        if (strchr("<>&\"", *next)) {
            put_format(out, "&#%d;", *next);
        } else if (strncmp(next, "\xef\xbf\xbe", 3) == 0 || strncmp(next, "\xef\xbf\xbf", 3) == 0) {
            put_string(out, "\ufffd");
            next += 2;
        } else {
            put_byte(out, *next);
        }
    }
    buffer_free(&printable);
}

static void put_colour(const struct drawing *drawing, const struct flame_node *node,
                       struct span name)
{
    double change = node->weights[FLAME_SHOWN] - node->weights[FLAME_BASE];
    unsigned hash = XXH3_64bits(name.bytes, name.size) & 0xffff;

    if (drawing->is_differential)
        put_format(drawing->out, "hsl(%d,85%%,%.0f%%)", change > 0 ? 0 : 215,
                   94 - 36 * sqrt(fabs(change) / weight_of(node)));
    else
        put_format(drawing->out, "hsl(%u,85%%,%u%%)", 8 + hash % 42, 60 + (hash >> 8) % 12);
}

static void put_figures(const struct drawing *drawing, const struct flame_node *node)
{
    double shown = node->weights[FLAME_SHOWN], base = node->weights[FLAME_BASE];
    struct buffer *out = drawing->out;

    put_format(out, " (%.15g ", shown);
    put_xml_text(out, span_of_string(drawing->unit));
    if (!drawing->is_differential)
        put_format(out, ", %.2f%%)", 100 * shown / drawing->total);
    else if (base > 0)
        put_format(out, ", %+.1f%% from %.15g)", 100 * (shown - base) / base, base);
    else
        put_string(out, ", new)");
}

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(struct flame_node *const *)a)->name->bytes,
                  (*(struct flame_node *const *)b)->name->bytes);
}

static void put_node(const struct drawing *drawing, struct flame_node *node, double x, int depth)
{
    struct span name = node->name ? text_span(node->name) : span_of_string("all");
    double width = weight_of(node) / drawing->total;
    struct buffer *out = drawing->out;

    if (width < NARROWEST_SHARE)
        return;
    put_format(out,
               "<svg x=\"%.4f%%\" y=\"%d\" width=\"%.4f%%\" height=\"%d\" data-x=\"%.8f\" "
               "data-width=\"%.8f\"><title>",
               100 * x, drawing->bottom - depth * ROW_HEIGHT, 100 * width, ROW_HEIGHT, x, width);
    put_xml_text(out, name);
    put_figures(drawing, node);
    put_string(out, "</title><rect width=\"100%\" height=\"100%\" fill=\"");
    put_colour(drawing, node, name);
    put_string(out, "\"/><text x=\"3\" y=\"13\">");
    put_xml_text(out, name);
    put_string(out, "</text></svg>\n");
    array_sort(&node->children, compare_names);
    array_each (child, &node->children) {
        put_node(drawing, *child, x, depth + 1);
        x += weight_of(*child) / drawing->total;
    }
}

void put_flame_svg(struct buffer *out, struct flame *flame, struct flame_caption caption)
{
    double total = weight_of(&flame->root);
    struct drawing drawing = {out, caption.unit, total, flame->root.weights[FLAME_BASE] > 0,
                              HEADING_HEIGHT + depth_of(&flame->root, total) * ROW_HEIGHT};

    put_format(out,
               "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"100%%\" height=\"%d\">\n"
               "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
               "<text x=\"4\" y=\"20\" style=\"font-size:16px\">",
               drawing.bottom);
    put_xml_text(out, span_of_string(caption.title));
    put_format(out, "</text>\n<text x=\"4\" y=\"38\" fill=\"%s\">",
               caption.warning ? "#c00" : "#666");
    put_xml_text(out,
                 span_of_string(caption.warning ? caption.warning
                                                : "Click to zoom, Esc to go back, / to search."));
    put_string(out, "</text>\n<g id=\"frames\">\n");
    if (total > 0)
        put_node(&drawing, &flame->root, 0, 1);
    put_format(out, "</g>\n%s</svg>\n", style_and_script);
}
