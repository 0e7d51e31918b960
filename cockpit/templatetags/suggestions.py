"""Filters for the Suggestions screen."""

import re

from django import template
from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from cockpit.templatetags.monitors import spelled

register = template.Library()


@register.filter
def holes_marked(step: str) -> SafeString:
    return mark_safe(re.sub(r"\{\{ [\w.]+ \}\}", r"<mark>\g<0></mark>", escape(spelled(step))))
