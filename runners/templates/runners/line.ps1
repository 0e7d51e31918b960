{% autoescape off %}
& { param($u, $c) $a = "$u/runner-install.ps1?host=$([Net.Dns]::GetHostName())";
{% if pin %}
$s = (& (gcm curl -Type Application)[0] -sS -k --pinnedpubkey '{{ pin }}' -H "Authorization: Bearer $c" $a 2>&1) -join "`n";
if ($LASTEXITCODE) { $s = " $s" };
{% else %}
$s = try { irm $a -Headers @{Authorization = "Bearer $c"} } catch { "$_" };
{% endif %}
if ($s -notlike '#!*') { throw "[Install][download] $s" };
& ([scriptblock]::Create($s)) $u } '{{ url }}' '{{ code }}'
{% endautoescape %}
