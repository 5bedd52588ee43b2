/* Finding the server's URL and the token. */
#include "client/remote/remote.h"

#include <errno.h>
#include <pwd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/state_files.h"

#define DEFAULT_URL "https://127.0.0.1:7443"
#define LOGIN_FILE "tracewell/login.json"

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : nullptr;
}

static char *login_path_of(uid_t user)
{
    const struct passwd *entry = getpwuid(user);

    return string_format("%s/.config/" LOGIN_FILE, entry ? entry->pw_dir : "");
}

static char *own_login_path()
{
    if (variable("XDG_CONFIG_HOME"))
        return string_format("%s/" LOGIN_FILE, variable("XDG_CONFIG_HOME"));
    return variable("HOME") ? string_format("%s/.config/" LOGIN_FILE, variable("HOME"))
                            : login_path_of(getuid());
}

/* Under sudo, the login of whoever ran sudo serves where root has none. */
static char *find_login_path()
{
    char *path = own_login_path();
    int64_t invoker;

    if (access(path, F_OK) == 0 || !variable("SUDO_UID") ||
        !parse_integer(variable("SUDO_UID"), &invoker))
        return path;
    free(path);
    return login_path_of(invoker);
}

/* Leaves *login NULL if there is none. */
static int read_login(json_t **login, struct error *err)
{
    char *path = find_login_path();
    int status = 0;

    if (access(path, F_OK) == 0 || errno != ENOENT)
        status = !(*login = json_load_object(path, err))            ? -1
                 : json_check_keys(*login, "url token", "key", err) ? fail_within(err, "%s", path)
                                                                    : 0;
    free(path);
    return status;
}

static char *url_part(CURLU *url, CURLUPart part)
{
    char *value = nullptr;

    curl_url_get(url, part, &value, 0);
    char *copy = string_copy(value ? value : "");

    curl_free(value);
    return copy;
}

static int set_url(struct remote *remote, const char *text, struct error *err)
{
    CURLU *url = allocated(curl_url());
    CURLUcode problem = curl_url_set(url, CURLUPART_URL, text, CURLU_DEFAULT_SCHEME);
    char *host = url_part(url, CURLUPART_HOST);

    free(remote->url);
    remote->url = url_part(url, CURLUPART_URL);
    for (size_t size = strlen(remote->url); size && remote->url[size - 1] == '/';)
        remote->url[--size] = 0;
    remote->is_loopback = strcmp(host, "localhost") == 0 || strcmp(host, "127.0.0.1") == 0 ||
                          strcmp(host, "[::1]") == 0;
    free(host);
    curl_url_cleanup(url);
    if (problem || strncmp(remote->url, "https://", strlen("https://")) != 0)
        return fail(err, E_INVALID, "\"%s\" is not a URL such as " DEFAULT_URL, text);
    return 0;
}

static int set_token(struct remote *remote, const char *text, const char *source, struct error *err)
{
    struct buffer header = {};

    if (token_parse(text, &remote->token, err))
        return fail_within(err, "%s", source);
    put_string(&header, "Authorization: Bearer ");
    put_token(&header, &remote->token);
    remote->authorization = (char *)buffer_string(&header);
    return 0;
}

/* From --token-file or the environment. Leaves remote->authorization NULL if neither has one. */
static int take_given_token(struct remote *remote, const struct arguments *arguments,
                            struct error *err)
{
    const char *path = argument(arguments, "token-file");
    char *inherited = getenv("TRACEWELL_TOKEN");
    struct buffer text = {};
    int status = 0;

    if (path)
        status = file_read(path, &text, err) || set_token(remote, buffer_string(&text), path, err)
                     ? -1
                     : 0;
    else if (inherited && *inherited)
        status = set_token(remote, inherited, "TRACEWELL_TOKEN", err);
    if (inherited)
        explicit_bzero(inherited, strlen(inherited)); /* /proc/PID/environ shows these very bytes */
    unsetenv("TRACEWELL_TOKEN");
    buffer_free(&text);
    return status;
}

static int complete_from_login(struct remote *remote, json_t *login, struct error *err)
{
    const char *url = json_string_at(login, "url"), *token = json_string_at(login, "token");

    if (!remote->url && set_url(remote, url ? url : DEFAULT_URL, err))
        return -1;
    if (remote->authorization)
        return 0;
    if (token && url && set_token(remote, token, "the saved login", err))
        return -1;

    /* A token that pins no CA would go to anyone who has a certificate for the URL. */
    if (remote->authorization && (remote->token.has_fingerprint || strcmp(url, remote->url) == 0))
        return 0;
    return fail(err, E_UNAUTHORIZED,
                "no token for %s: set TRACEWELL_TOKEN, give --token-file, or run 'tracewell login'",
                remote->url);
}

int remote_find(struct remote *remote, const struct arguments *arguments, struct error *err)
{
    const char *url =
        argument(arguments, "url") ? argument(arguments, "url") : variable("TRACEWELL_URL");
    json_t *login = nullptr;

    *remote = (struct remote){};
    bool failed = (url && set_url(remote, url, err)) || take_given_token(remote, arguments, err) ||
                  ((!url || !remote->authorization) &&
                   (read_login(&login, err) || complete_from_login(remote, login, err)));

    json_decref(login);
    return failed ? -1 : 0;
}

int remote_for_login(struct remote *remote, const char *url, const struct arguments *arguments,
                     struct error *err)
{
    char line[256] = "";

    *remote = (struct remote){};
    url = url                          ? url
          : argument(arguments, "url") ? argument(arguments, "url")
                                       : variable("TRACEWELL_URL");
    if (set_url(remote, url ? url : DEFAULT_URL, err) || take_given_token(remote, arguments, err))
        return -1;
    if (remote->authorization)
        return 0;
    const char *typed = isatty(STDIN_FILENO) ? getpass("Token: ") : fgets(line, sizeof line, stdin);

    return set_token(remote, typed ? typed : "", "standard input", err);
}

int remote_save(const struct remote *remote, char **path, struct error *err)
{
    json_t *login =
        json_pack("{ss ss}", "url", remote->url, "token", strrchr(remote->authorization, ' ') + 1);

    *path = own_login_path();
    bool failed = file_make_parents(*path, err) || json_save(*path, login, err);

    json_decref(login);
    return failed ? -1 : 0;
}

void remote_clear(struct remote *remote)
{
    free(remote->url);
    free(remote->authorization);
}
