{% autoescape off %}#!/usr/bin/env bash
# Installs the Emerge runner for this user. Its one argument, if given, is the daemon's address.
# It is one function, so that a download that was cut short does nothing.
install_runner() {
    local url='{{ url }}' python
    local candidates=(python3 python python3.{20..9})
    [ -z "${EMERGE_PYTHON:-}" ] || candidates=("$EMERGE_PYTHON")
    for python in "${candidates[@]}"; do
        "$python" -c 'import sys; sys.exit(sys.version_info < (3, 9))' </dev/null 2>/dev/null || continue
        "$python" -I - "${1:-$url}" {{ ticket }} <<'BOOTSTRAP'
{{ bootstrap }}
BOOTSTRAP
        return
    done
    echo "[Install][python] ${EMERGE_PYTHON:-PATH} gives no Python 3.9 or newer." \
        "Install one, or set EMERGE_PYTHON to its path." >&2
    return 1
}
install_runner "${1:-}"
{% endautoescape %}
