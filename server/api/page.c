/* GET / and /assets/NAME */
#include "server/api/routes.h"

int serve_page(struct request *request, struct error *err)
{
    return fail(err, E_NOT_FOUND, "this route is not built yet");
}
