@echo off
rem The Emerge runner on this machine: status, start, stop, logs, emit, uninstall.
chcp 65001 >nul
${python} ${start} %* & exit /b
