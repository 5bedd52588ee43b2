/* The routes, and the scopes that each needs. */
#include "server/api/routes.h"

#define EXPORT_PARAMETERS "format type where from to task off_cpu"
#define UPLOAD_PARAMETERS "name host label wait"

// clang-format off
const struct route routes[] = {
    {"GET",    "/healthz",              OPEN_TO_ALL,   "", report_health},
    {"GET",    "/",                     OPEN_TO_ALL,   "", serve_page},
    {"GET",    "/assets/NAME",          OPEN_TO_ALL,   "", serve_page},
    {"GET",    "/metrics",              SCOPE_METRICS, "", report_metrics},
    {"GET",    "/v1/openapi.json",      SCOPE_ANY,     "", describe_api},

    {"GET",    "/v1/ingest",            SCOPE_INGEST,  "", accept_frames},
    {"POST",   "/v1/traces",            SCOPE_INGEST,  UPLOAD_PARAMETERS, start_upload, show_upload, STREAMED_BODY},
    {"PUT",    "/v1/traces",            SCOPE_INGEST,  UPLOAD_PARAMETERS, start_upload, show_upload, STREAMED_BODY},
    {"POST",   "/v1/traces/NAME",       SCOPE_INGEST,  UPLOAD_PARAMETERS, start_upload, show_upload, STREAMED_BODY},
    {"PUT",    "/v1/traces/NAME",       SCOPE_INGEST,  UPLOAD_PARAMETERS, start_upload, show_upload, STREAMED_BODY},

    {"GET",    "/v1/traces",            SCOPE_READ,    "select limit cursor", nullptr, list_traces},
    {"GET",    "/v1/traces/ID",         SCOPE_READ | SCOPE_INGEST, "wait", admit_to_trace, show_trace},
    {"PATCH",  "/v1/traces/ID",         SCOPE_CONTROL, "", edit_trace, show_trace, JSON_BODY},
    {"DELETE", "/v1/traces/ID",         SCOPE_ADMIN,   "", delete_trace},
    {"GET",    "/v1/traces/ID/types",   SCOPE_READ,    "type", nullptr, list_types},
    {"GET",    "/v1/traces/ID/events",  SCOPE_READ,    "type where from to limit cursor format follow", nullptr, list_events},
    {"GET",    "/v1/traces/ID/export",  SCOPE_READ,    EXPORT_PARAMETERS, nullptr, export_trace},
    {"GET",    "/v1/export",            SCOPE_READ,    "traces " EXPORT_PARAMETERS, nullptr, export_selection},
    {"POST",   "/v1/query",             SCOPE_READ,    "", nullptr, answer_query, JSON_BODY},
    {"POST",   "/v1/sql",               SCOPE_READ,    "", nullptr, answer_sql, JSON_BODY},
    {"GET",    "/v1/tables",            SCOPE_READ,    "select type", nullptr, list_tables},
    {"GET",    "/v1/reports",           SCOPE_READ,    "", nullptr, list_reports},
    {"POST",   "/v1/reports/NAME",      SCOPE_READ,    "", nullptr, answer_report, JSON_BODY},
    {"POST",   "/v1/timeline",          SCOPE_READ,    "", nullptr, answer_timeline, JSON_BODY},

    {"POST",   "/v1/fleet/heartbeat",   SCOPE_INGEST,  "", take_heartbeat, nullptr, JSON_BODY},
    {"POST",   "/v1/fleet/triggers",    SCOPE_INGEST,  "", take_trigger, nullptr, JSON_BODY},
    {"POST",   "/v1/fleet/agents",      SCOPE_ENROL | SCOPE_INGEST, "", enrol_agent, nullptr, JSON_BODY},
    {"GET",    "/v1/fleet/agents",      SCOPE_READ,    "select", list_agents},
    {"DELETE", "/v1/fleet/agents/NAME", SCOPE_CONTROL, "", forget_agent},
    {"GET",    "/v1/fleet/orders",      SCOPE_READ,    "", list_orders},
    {"POST",   "/v1/fleet/orders",      SCOPE_CONTROL, "", place_order, nullptr, JSON_BODY},
    {"GET",    "/v1/fleet/orders/NAME", SCOPE_READ,    "", show_order},
    {"DELETE", "/v1/fleet/orders/NAME", SCOPE_CONTROL, "", withdraw_order},
    {"POST",   "/v1/fleet/snapshots",   SCOPE_CONTROL, "", take_snapshot, nullptr, JSON_BODY},

    {"GET",    "/v1/whoami",            SCOPE_ANY,     "", show_caller},
    {"GET",    "/v1/tokens",            SCOPE_ADMIN,   "", list_tokens},
    {"POST",   "/v1/tokens",            SCOPE_ADMIN,   "", create_token, nullptr, JSON_BODY},
    {"DELETE", "/v1/tokens/NAME",       SCOPE_ADMIN,   "", revoke_token},
    {"GET",    "/v1/audit",             SCOPE_ADMIN,   "limit cursor", list_audit},
    {},
};
// clang-format on
