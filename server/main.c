/* tracewelld: options, start-up and shutdown. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "server/api/routes.h"
#include "server/downlink.h"
#include "server/fleet.h"
#include "server/identity.h"
#include "server/indexer.h"
#include "server/ingest.h"
#include "server/janitor.h"
#include "server/jobs/worker.h"
#include "server/pool.h"
#include "server/worker_process.h"

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "Usage: tracewelld --data DIR [OPTION]...\n"
    "Collect traces over TLS, store them in DIR and answer queries.\n"
    "\n"
    "  --data DIR             where everything is kept; created on the first start\n"
    "  --listen HOST:PORT     default 127.0.0.1:7443; use 0.0.0.0:7443 for other machines\n"
    "  --name NAME            another name or address for the certificate; may be repeated\n"
    "  --cert FILE --key FILE use this certificate chain in place of the server's own CA\n"
    "  --worker-memory MIB    the most that one query or decoder may use; default 2048\n"
    "  --help, --version\n"
    "\n"
    "Clients need the token in DIR/admin.token. curl also needs DIR/tls/ca.pem.\n";

struct options {
    const char *directory, *address;
    struct identity_options identity;
    int64_t worker_memory_mib;
};

static int complain(const char *problem)
{
    if (problem)
        fprintf(stderr, "tracewelld: %s\n", problem);
    fputs("Try 'tracewelld --help'.\n", stderr);
    return EXIT_USAGE;
}

/* Returns -1 to go on, or the status to exit with. */
static int parse_options(int argc, char **argv, struct options *options)
{
    static const struct option known[] = {
        {"data", required_argument, .val = 'd'},
        {"listen", required_argument, .val = 'l'},
        {"name", required_argument, .val = 'n'},
        {"cert", required_argument, .val = 'c'},
        {"key", required_argument, .val = 'k'},
        {"worker-memory", required_argument, .val = 'm'},
        {"help", no_argument, .val = 'h'},
        {"version", no_argument, .val = 'V'},
        {0},
    };

    for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
        if (option == 'd')
            options->directory = optarg;
        else if (option == 'l')
            options->address = optarg;
        else if (option == 'n')
            *array_push(&options->identity.names) = optarg;
        else if (option == 'c')
            options->identity.certificate_file = optarg;
        else if (option == 'k')
            options->identity.key_file = optarg;
        else if (option == 'h' || option == 'V')
            return fputs(option == 'h' ? usage : "tracewelld " TRACEWELL_VERSION "\n", stdout) < 0;
        else if (option != 'm')
            return complain(NULL);
        else if (!parse_integer(optarg, &options->worker_memory_mib) ||
                 options->worker_memory_mib < 64 ||
                 (uint64_t)options->worker_memory_mib > SIZE_MAX / MIB)
            return complain("--worker-memory takes a number of MiB, at least 64");
    }
    if (optind < argc || !options->directory || !*options->directory)
        return complain(optind < argc ? "it takes options only" : "--data is required");
    if (!options->identity.certificate_file != !options->identity.key_file)
        return complain("--cert and --key go together");
    return -1;
}

static void on_stop(int signal, short what, void *events)
{
    event_base_loopbreak(events);
}

static void serve(struct server *server, const struct options *options, struct http *http)
{
    struct event *terminate =
        allocated(evsignal_new(server->events, SIGTERM, on_stop, server->events));
    struct event *interrupt =
        allocated(evsignal_new(server->events, SIGINT, on_stop, server->events));

    evsignal_add(terminate, NULL);
    evsignal_add(interrupt, NULL);
    server->pool = pool_new(server, options->worker_memory_mib * MIB);
    server->janitor = janitor_new(server);
    server->indexer = indexer_new(server);
    server->ingest = ingest_new(server);
    server->fleet = fleet_new(server);
    log_info("listening on https://%s", http_address(http));
    event_base_dispatch(server->events);

    log_info("stopping");
    http_free(http);
    downlink_close_all(server);
    fleet_free(server->fleet);
    ingest_free(server->ingest);
    indexer_free(server->indexer);
    janitor_free(server->janitor);
    pool_free(server->pool);
    event_free(terminate);
    event_free(interrupt);
    event_base_loop(server->events, EVLOOP_NONBLOCK); /* a deferred callback holds its socket */
}

static int run(const struct options *options, struct error *err)
{
    struct server server = {.events = allocated(event_base_new())};
    struct http *http = NULL;

    if ((server.store = store_open(options->directory, true, err)) &&
        (server.identity = identity_load(options->directory, &options->identity, err)) &&
        (http = http_listen(server.events, options->address, server.identity->tls, route_request,
                            &server, err)))
        serve(&server, options, http);
    event_base_free(server.events);
    identity_free(server.identity);
    store_close(server.store);
    return server.pool ? 0 : -1;
}

static void prepare_process(void)
{
    struct rlimit files;

    umask(077);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    json_set_alloc_funcs(allocate_bytes, free);
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

int main(int argc, char **argv)
{
    struct options options = {.address = "127.0.0.1:7443", .worker_memory_mib = 2048};
    char hostname[HOST_NAME_MAX + 1] = "";
    const char *own_names[] = {"localhost", "127.0.0.1", "::1", hostname};
    struct error err;

    prepare_process();
    if (argc == 4 && strcmp(argv[1], WORKER_FLAG) == 0)
        return worker_main(argv[2], strtoull(argv[3], NULL, 10));
    gethostname(hostname, sizeof hostname - 1);
    for (size_t i = 0; i < COUNT_OF(own_names) && *own_names[i]; i++)
        *array_push(&options.identity.names) = own_names[i];
    int status = parse_options(argc, argv, &options);

    if (status < 0 && (status = run(&options, &err) ? EXIT_FAILURE : EXIT_SUCCESS))
        log_error("cannot start", &err);
    free(options.identity.names.items);
    return status;
}
