/* AWS's shared files of configuration and credentials, and its hosts. */
#pragma once

#include "store/options.h"

#define AWS_DEFAULT_REGION "us-east-1"

/* The keys of a profile in both files, or none if it is missing. A nested key is written "s3.endpoint_url". */
MUST_CHECK Status aws_read_profile(StringMap *out, const StorageOptions *options, const char *name, Arena *arena,
                                   Error *error);
/* The same for a section such as [sso-session NAME]. `name` may be NULL, and there are then none. */
MUST_CHECK Status aws_read_section(StringMap *out, const StorageOptions *options, const char *kind, const char *name,
                                   Arena *arena, Error *error);
/* A path below ~/.aws; NULL when out of memory. */
const char *aws_home_path(const char *name, Arena *arena);

/* What follows "SERVICE.REGION." in a host's name. */
const char *aws_domain(const char *region);
/* Whether a container's token may go to this URL: over TLS, to this machine, or to the agent of ECS or EKS. */
bool aws_is_container_url(const char *url);
