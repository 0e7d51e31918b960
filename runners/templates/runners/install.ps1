{% autoescape off %}#!/usr/bin/env pwsh
# Installs the Emerge runner for this user. Its one argument, if given, is the daemon's address.
# A failure is thrown, since `exit` would close the window that the line was pasted into.
param([string]$Url = '{{ url }}')

# Windows PowerShell would otherwise stop at whatever a program writes to stderr.
$ErrorActionPreference = 'Continue'
$bootstrap = @'
{{ bootstrap }}
'@

$candidates = if ($env:EMERGE_PYTHON) { $env:EMERGE_PYTHON } else { 'py', 'python3', 'python' }
foreach ($python in $candidates) {
    if (-not (Get-Command $python -CommandType Application -ErrorAction Ignore)) { continue }
    & $python -c 'import sys; sys.exit(sys.version_info < (3, 9))' 2>$null | Out-Null
    if ($LASTEXITCODE -ne 0) { continue }
    $bootstrap | & $python -I - $Url '{{ ticket }}'
    if ($LASTEXITCODE -ne 0) { throw 'The runner was not installed. The line above says why.' }
    return
}
$where = if ($env:EMERGE_PYTHON) { $env:EMERGE_PYTHON } else { 'PATH' }
throw "[Install][python] $where gives no Python 3.9 or newer. Install one, or set EMERGE_PYTHON to its path."
{% endautoescape %}
