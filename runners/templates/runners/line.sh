{% autoescape off %}
bash -c 's=$(curl -sS{% if pin %} -k --pinnedpubkey {{ pin }}{% endif %} -H "Authorization: Bearer $2"
"$1/runner-install.sh?host=$HOSTNAME" 2>&1) && [[ $s = "#!"* ]]
|| { echo "[Install][download] $s" >&2; exit 1; }; eval "$s"' - '{{ url }}' {{ code }}
{% endautoescape %}
