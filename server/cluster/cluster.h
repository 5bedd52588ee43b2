/*
 * This server's part in a cluster. Servers never talk to each other: each takes the catalog's pulse
 * several times a second, and acts on what has changed.
 *
 * A single server has no cluster. It passes NULL, and gets every claim.
 */
#pragma once

#include "server/server.h"
#include "store/cluster/cluster.h"

/* Joins. The rest of the server must exist by the time that the loop runs. */
struct cluster *cluster_new(struct server *, struct error *);
void cluster_free(struct cluster *);

/* How many servers there were at the last pulse. */
int64_t cluster_size(const struct cluster *);

/* Claims subjects for a job, and takes out of the list those that others have. */
int cluster_claim(struct cluster *, uint64_t tag, const char *kind, json_t *subjects,
                  struct error *);

/* For a job that makes its own claims. */
void cluster_expect_claims(struct cluster *, uint64_t tag);

/* Ends a job's claims, now or as soon as the catalog can be reached. */
void cluster_release(struct cluster *, uint64_t tag);

/* A failure may have left objects in the bucket that the catalog does not know. */
void cluster_suspect_orphans(struct cluster *);
