"""One popup, as a program: a line of JSON comes in, and a line of JSON goes out."""

from __future__ import annotations

import json
import math
import os
import socket
import sys
import threading
import time
import tkinter as tk
from functools import partial
from pathlib import Path
from tkinter import filedialog, font, ttk
from typing import Any, NoReturn

# A window takes no key or click until the keyboard has been still for this long, since whatever
# comes sooner was meant for another window.
_QUIET_MS = 700
_TOAST_S = 8
_MOST_FILES = 10
_LONGEST_TEXT = 20_000
_SURFACE, _SUNKEN, _EDGE = "#ffffff", "#f1f2f5", "#c6cad3"
_TEXT, _MUTED, _FOCUS, _BAD = "#1b1d23", "#5d6370", "#2b5fc7", "#b82929"


def finish(action: str, value: str = "", **more: Any) -> NoReturn:
    """Ends at once, since an open file dialog would keep Tk's loop going."""
    print("\n" + json.dumps({"action": action, "value": value, **more}), flush=True)
    os._exit(0)


class Window:
    def __init__(self, spec: dict[str, Any]) -> None:
        self.spec = spec
        self.root = tk.Tk(className="emerge-popup")
        self.root.withdraw()
        self.font = font.nametofont("TkDefaultFont")
        self.bold, self.small = self.font.copy(), self.font.copy()
        size = self.font.actual("size")
        self.bold.configure(weight="bold", size=round(size * 1.2))
        self.small.configure(size=round(size * 0.9))
        # Every distance is in lines of text, so that it suits the screen's density.
        self.em = self.font.metrics("linespace")
        self.frame = tk.Frame(self.root, background=_SURFACE, padx=self.em, pady=self.em)
        self.frame.pack(fill="both", expand=True)
        self.root.title(" ".join(self.text("title").split()) or "Emerge")
        self.root.attributes("-topmost", True)

    def text(self, name: str) -> str:
        return str(self.spec.get(name) or "").replace("\0", "\ufffd")

    def label(self, parent: tk.Misc, text: str, width: int, **look: Any) -> tk.Label:
        look = {"font": self.font, "foreground": _TEXT, "background": _SURFACE, **look}
        return tk.Label(
            parent, text=text, wraplength=width, justify="left", anchor="w", padx=0, bd=0, **look
        )


class Toast(Window):
    def show(self) -> None:
        root, width = self.root, 20 * self.em
        root.overrideredirect(True)
        self.frame.configure(highlightthickness=1, highlightbackground=_EDGE, pady=self.em // 2)
        tk.Frame(self.frame, width=width, background=_SURFACE).pack()
        for text, most, look in (
            ("Emerge", 6, {"font": self.small, "foreground": _MUTED}),
            (self.text("title"), 60, {"font": self.bold}),
            (self.text("body"), 200, {}),
        ):
            if line := " ".join(text.split()):
                shown = line if len(line) <= most else f"{line[:most]}…"
                self.label(self.frame, shown, width, **look).pack(fill="x", pady=1)
        root.update_idletasks()
        rise = root.winfo_reqheight() + (3 + 8 * self.spec.get("slot", 0)) * self.em
        left = root.winfo_screenwidth() - root.winfo_reqwidth() - self.em
        root.geometry(f"+{left}+{max(root.winfo_screenheight() - rise, 0)}")
        root.bind("<Button-1>", lambda _: finish("dismissed"))
        root.after(int(min(self.spec["timeout_s"], _TOAST_S) * 1000), finish, "timed_out")
        root.deiconify()


class Dialog(Window):
    def show(self) -> None:
        root, kind = self.root, self.spec.get("type")
        self.width = 28 * self.em
        self.buttons: list[ttk.Button] = []
        self.paths: list[str] = []
        self.deadline = time.monotonic() + self.spec["timeout_s"]
        # No button has the focus at first, so Enter and the space bar do nothing.
        self.first_focus: tk.Misc = self.frame
        self._style()
        self._heading()
        footer = tk.Frame(self.frame, background=_SURFACE)
        if kind == "choice":
            self._choice(footer)
        elif kind == "input":
            self._input(footer)
        elif kind == "confirm":
            self._actions(footer, ("No", ""), ("Confirm", "confirmed"))
        elif kind == "info":
            self._actions(footer, ("OK", ""))
        else:
            sys.exit("The type must be choice, input, confirm, info or toast.")
        footer.pack(fill="x", pady=(self.em, 0))
        self.clock = self.label(footer, "", 0, font=self.small, foreground=_MUTED)
        self.clock.pack(side="left")

        close = partial(finish, "dismissed")
        root.protocol("WM_DELETE_WINDOW", close)
        root.bind("<Escape>", lambda _: close())
        root.resizable(False, False)
        root.update_idletasks()
        shift = 2 * self.em * self.spec.get("slot", 0)
        left = (root.winfo_screenwidth() - root.winfo_reqwidth()) // 2 + shift
        top = (root.winfo_screenheight() - root.winfo_reqheight()) // 3 + shift
        root.geometry(f"+{max(left, 0)}+{max(top, 0)}")
        self._hold_back()
        root.deiconify()
        self._tick()

    def _style(self) -> None:
        style = ttk.Style()
        style.configure("Option.TButton", wraplength=self.width - 2 * self.em)
        if self.root.tk.call("tk", "windowingsystem") != "x11":
            return
        style.theme_use("clam")
        style.configure("Option.TButton", wraplength=self.width - 2 * self.em, anchor="w")
        for name, fill, hover, ink in (
            ("TButton", _SURFACE, _SUNKEN, _TEXT),
            ("Primary.TButton", _TEXT, _MUTED, _SURFACE),
        ):
            fills = [("disabled", _SUNKEN), ("active", hover), ("!active", fill)]
            edges = [("focus", _FOCUS), *fills]
            style.configure(name, padding=(self.em * 2 // 3, self.em // 4), width=-7)
            style.configure(name, focuscolor=ink)
            style.map(name, background=fills, lightcolor=edges, darkcolor=edges)
            style.map(name, foreground=[("disabled", _MUTED), ("!disabled", ink)])
            style.map(name, bordercolor=[("focus", _FOCUS), ("!focus", _EDGE)])

    def _heading(self) -> None:
        origin = f"Emerge, on {socket.gethostname()}"
        self.label(self.frame, origin, 0, font=self.small, foreground=_MUTED).pack(fill="x")
        tk.Frame(self.frame, width=self.width, background=_SURFACE).pack()
        if title := " ".join(self.text("title").split()):
            self.label(self.frame, title, self.width, font=self.bold).pack(fill="x", pady=(2, 0))
        if not (body := self.text("body").strip()):
            return
        label = self.label(self.frame, body, self.width)
        most_lines = 8 if len(self.spec.get("options") or ()) > 6 else 16
        if label.winfo_reqheight() <= most_lines * self.em:
            label.pack(fill="x", pady=(self.em // 3, 0))
        else:
            label.destroy()
            box = self._box(body, most_lines)
            box.configure(state="disabled", takefocus=True)
            self.first_focus = box

    def _box(self, text: str, lines: int) -> tk.Text:
        holder = tk.Frame(self.frame, background=_SURFACE)
        holder.pack(fill="x", pady=(self.em * 2 // 3, 0))
        box = tk.Text(holder, width=1, height=lines, wrap="word", font=self.font, padx=6, pady=4)
        box.configure(background=_SURFACE, foreground=_TEXT, insertbackground=_TEXT, bd=0)
        box.configure(highlightthickness=1, highlightbackground=_EDGE, highlightcolor=_FOCUS)
        box.insert("1.0", text)
        box.pack(side="left", fill="x", expand=True)
        bar = ttk.Scrollbar(holder, command=box.yview, takefocus=False)

        def scrolled(first: float, last: float) -> None:
            bar.set(first, last)
            if (float(first), float(last)) == (0, 1):
                bar.pack_forget()
            else:
                bar.pack(side="right", fill="y")

        box.configure(yscrollcommand=scrolled)
        box.bind("<Tab>", lambda _: _move(box.tk_focusNext()))
        return box

    def _button(self, parent: tk.Misc, text: str, command: Any, style: str = "") -> ttk.Button:
        button = ttk.Button(parent, text=text, command=command, style=f"{style}TButton")
        for key in ("<Return>", "<KP_Enter>"):
            button.bind(key, lambda _: button.invoke())
        for key in ("<Down>", "<Right>"):
            button.bind(key, lambda _: _move(button.tk_focusNext()))
        for key in ("<Up>", "<Left>"):
            button.bind(key, lambda _: _move(button.tk_focusPrev()))
        self.buttons.append(button)
        return button

    def _row(self, footer: tk.Frame, *actions: tuple[str, Any, str]) -> None:
        row = tk.Frame(footer, background=_SURFACE)
        row.pack(side="right")
        for action in actions:
            self._button(row, *action).pack(side="left", padx=(self.em // 2, 0))

    def _actions(self, footer: tk.Frame, *answers: tuple[str, str]) -> None:
        styles = [*[""] * (len(answers) - 1), "Primary."]
        actions = [
            (text, partial(finish, "answered", value), styles[index])
            for index, (text, value) in enumerate(answers)
        ]
        self._row(footer, *actions)

    def _choice(self, footer: tk.Frame) -> None:
        options = tk.Frame(self.frame, background=_SURFACE)
        options.pack(fill="x", pady=(self.em // 2, 0))
        # Tab follows the stacking order.
        footer.lift()
        for option in self.spec.get("options") or sys.exit("A choice needs options."):
            text, pick = " ".join(str(option).split()), partial(finish, "answered", option)
            self._button(options, text, pick, "Option.").pack(fill="x", pady=(self.em // 3, 0))
        self._row(footer, ("Close", partial(finish, "dismissed"), ""))

    def _input(self, footer: tk.Frame) -> None:
        self.entry = self.first_focus = self._box(self.text("prefill"), 5)
        self.entry.bind("<Control-Return>", lambda _: self._send())
        self.note = self.label(self.frame, "", self.width, font=self.small)
        self.note.pack(fill="x", pady=(self.em // 4, 0))
        self._say()
        footer.lift()
        self._row(
            footer,
            ("Attach…", self._attach, ""),
            ("Close", partial(finish, "dismissed"), ""),
            ("Send", self._send, "Primary."),
        )

    def _attach(self) -> None:
        limit, problem = self.spec["upload_max_bytes"], ""
        start = Path(self.paths[-1]).parent if self.paths else Path.home()
        names = filedialog.askopenfilenames(
            parent=self.root, title="Attach files", initialdir=start
        )
        for name in names:
            path = Path(name)
            if not path.is_file():
                problem = f"{path.name} is not a file."
            elif path.stat().st_size > limit:
                problem = f"{path.name} is over the limit of {limit / 2**20:.3g} MiB."
            elif len(self.paths) == _MOST_FILES:
                problem = f"An answer can have {_MOST_FILES} files."
            elif name not in self.paths:
                self.paths.append(name)
        self._say(problem)
        self.entry.focus_set()

    def _say(self, problem: str = "") -> None:
        names = ", ".join(Path(path).name for path in self.paths)
        state = f"Attached: {names}" if names else "Ctrl+Enter sends."
        text = f"{problem} {state}".strip()
        self.note.configure(text=text, foreground=_BAD if problem else _MUTED)

    def _send(self) -> str:
        text = self.entry.get("1.0", "end-1c")
        if len(text) <= _LONGEST_TEXT:
            finish("answered", text, paths=self.paths)
        self._say(f"The text is over {_LONGEST_TEXT:,} characters. Attach it as a file.")
        return "break"

    def _hold_back(self) -> None:
        """Keys go to a widget that does nothing with them, but to start the wait again."""
        sink = tk.Frame(self.frame, takefocus=False)
        sink.place(width=1, height=1, x=-2 * self.em)
        timers: list[str] = []

        def wait(event: object) -> str:
            while timers:
                self.root.after_cancel(timers.pop())
            timers.append(self.root.after(_QUIET_MS, arm))
            return "break"

        def arm() -> None:
            for button in self.buttons:
                button.state(["!disabled"])
            self.first_focus.focus_set()
            sink.destroy()

        for button in self.buttons:
            button.state(["disabled"])
        sink.bindtags((str(sink),))
        sink.bind("<Key>", wait)
        sink.bind("<Map>", wait)
        sink.focus_set()

    def _tick(self) -> None:
        left_s = self.deadline - time.monotonic()
        if left_s <= 0:
            finish("timed_out")
        minutes, seconds = divmod(math.ceil(left_s), 60)
        self.clock.configure(text=f"Closes in {minutes}:{seconds:02}")
        self.root.after(math.ceil(left_s % 1 * 1000) or 1000, self._tick)


def _move(widget: tk.Misc | None) -> str:
    if widget:
        widget.focus_set()
    return "break"


def _end_with_the_runner() -> None:
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os._exit(1)


def main() -> None:
    spec = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_the_runner, daemon=True).start()
    window = Toast(spec) if spec.get("type") == "toast" else Dialog(spec)
    window.show()
    window.root.mainloop()
    finish("dismissed")


if __name__ == "__main__":
    main()
