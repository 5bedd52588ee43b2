#include "client/relay/relay.h"
int serve_trace_cmd(const struct relay *relay, int fd, struct error *err) { return 0; }
