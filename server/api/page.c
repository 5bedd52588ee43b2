/* GET / and /assets/NAME: the web page, which holds no data and so needs no token. */
#include "server/api/routes.h"
#include "server/web/assets.h"

/* Nothing inline and nothing from elsewhere. Trusted Types forbid a script to make text markup. */
static const char policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'";

int serve_page(struct request *request, struct error *err)
{
    const char *name = request->name ? request->name : "index.html";
    const struct asset *asset = assets;

    while (asset->name && strcmp(asset->name, name) != 0)
        asset++;
    if (!asset->name)
        return fail(err, E_NOT_FOUND, "the page has no file \"%s\"", name);
    json_t *headers =
        json_pack("{ss ss}", "Content-Security-Policy", policy, "Referrer-Policy", "no-referrer");

    exchange_begin(request->exchange, 200, asset->media_type, headers);
    exchange_write(request->exchange, span_of(asset->bytes, asset->size));
    exchange_end(request->exchange);
    json_decref(headers);
    return 0;
}
