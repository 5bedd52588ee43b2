/* What a sender says of a trace when it opens it, and the rules for names and labels. */
#pragma once

#include "base/json.h"

/* Checks the payload of an OPEN frame. */
int description_check(json_t *description, struct error *);

/* Checks a trace's name or host. */
int description_check_text(const char *what, const json_t *text, struct error *);

int description_check_labels(json_t *labels, struct error *);

/* Adds "key=value" to an object of labels. */
int description_add_label(json_t *labels, const char *assignment, struct error *);
