"""The LTTng workload: every allocation of a Perl program, about ten million events."""

import os
from pathlib import Path

from bench import daemon, run

WORKLOAD = """LTTNG_UST_ALLOW_BLOCKING=1 LD_PRELOAD=liblttng-ust-libc-wrapper.so.1 \
    perl -e 'srand shift; my %h; $h{int rand 5000} = ["x" x rand 200] for 1 .. 200000'"""


def record(url: str, scratch: Path) -> None:
    os.environ["LTTNG_HOME"] = str(scratch)
    with daemon("lttng-sessiond --no-kernel --quiet"):
        run(f"""set -e; lttng create bench{os.getpid()} --set-url={url}
            lttng enable-channel -u --subbuf-size=1M --num-subbuf=8 --blocking-timeout=inf main
            lttng enable-event -u -c main 'lttng_ust_libc:*'
            lttng add-context -u -c main -t vpid -t vtid -t procname
            lttng start; for seed in $(seq 10); do {WORKLOAD} $seed; done; lttng destroy""")
