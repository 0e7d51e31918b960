"""Filters for the profile's pages."""

import re

from django import template
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

register = template.Library()


@register.filter
def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@register.filter
def rules_linked(sentence: str) -> SafeString:
    link = r'<a href="/profile/rules/\g<0>"><code>\g<0></code></a>'
    return mark_safe(re.sub(r"\br-[0-9a-f]{10}\b", link, escape(sentence)))
