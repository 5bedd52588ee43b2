/* docs/openapi.json against the table of routes. */
#include "server/api/routes.h"

#include <ctype.h>

#include "testing.h"

static json_t *document;

static json_t *find_operation(const struct route *route)
{
    struct buffer path = {};
    char method[8] = "";

    for (const char *c = route->pattern; *c; c++) {
        if (!isupper((unsigned char)*c))
            put_byte(&path, *c);
        else if (c[-1] == '/')
            put_string(&path, "{key}");
    }
    for (size_t i = 0; route->method[i]; i++)
        method[i] = (char)tolower((unsigned char)route->method[i]);
    json_t *operation = json_object_get(
        json_object_get(json_object_get(document, "paths"), buffer_string(&path)), method);

    buffer_free(&path);
    if (!operation)
        fail_msg("%s %s is not described", route->method, route->pattern);
    return operation;
}

static void the_operations_are_the_routes(void **state)
{
    size_t described = 0, served = 0;
    const char *path;
    json_t *operations;

    json_object_foreach (json_object_get(document, "paths"), path, operations)
        described += json_object_size(operations);
    for (const struct route *route = routes; route->method; route++, served++)
        assert_int_equal(json_object_get(find_operation(route), "requestBody") != nullptr,
                         route->body != NO_BODY);
    assert_int_equal(described, served);
}

/* As the keys of an object, less the one that every route takes. */
static json_t *query_parameters(const json_t *operation)
{
    json_t *shared = json_object_get(json_object_get(document, "components"), "parameters");
    json_t *names = json_object(), *parameter;
    size_t index;

    json_array_foreach (json_object_get(operation, "parameters"), index, parameter) {
        const char *reference = json_string_at(parameter, "$ref");

        parameter = reference ? json_object_get(shared, basename(reference)) : parameter;
        if (strcmp(json_string_at(parameter, "in"), "query") == 0)
            json_object_set(names, json_string_at(parameter, "name"), parameter);
    }
    json_object_del(names, "int64");
    return names;
}

static void each_has_its_routes_parameters(void **state)
{
    for (const struct route *route = routes; route->method; route++) {
        json_t *names = query_parameters(find_operation(route));
        size_t count = *route->parameters != 0;
        struct error err = {.message = "one is missing"};

        for (const char *c = route->parameters; *c; c++)
            count += *c == ' ';
        if (json_check_keys(names, route->parameters, "parameter", &err) ||
            json_object_size(names) != count)
            fail_msg("%s %s: %s", route->method, route->pattern, err.message);
        json_decref(names);
    }
}

static void each_has_its_routes_scopes(void **state)
{
    for (const struct route *route = routes; route->method; route++) {
        unsigned described = OPEN_TO_ALL, scopes;
        json_t *choice;
        size_t index;
        struct error err;

        json_array_foreach (json_object_get(find_operation(route), "security"), index, choice) {
            if (scopes_parse(json_object_get(choice, "token"), &scopes, &err))
                described = SCOPE_ANY;
            else
                described |= scopes & SCOPE_ADMIN ? SCOPE_ADMIN : scopes;
        }
        if (described != route->scopes)
            fail_msg("%s %s has other scopes", route->method, route->pattern);
    }
}

int main()
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_operations_are_the_routes),
        cmocka_unit_test(each_has_its_routes_parameters),
        cmocka_unit_test(each_has_its_routes_scopes),
    };

    document = json_load_file("docs/openapi.json", JSON_REJECT_DUPLICATES, nullptr);
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
