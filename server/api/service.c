/* The routes that are about the server itself. */
#include "server/api/routes.h"

int report_health(struct request *request, struct error *err)
{
    request_reply(request, 200, json_pack("{ss}", "status", "ok"));
    return 0;
}

/* docs/openapi.json is built in along with the page's files. */
int describe_api(struct request *request, struct error *err)
{
    request->name = string_copy("openapi.json");
    return serve_page(request, err);
}
