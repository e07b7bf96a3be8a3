# What a Docker sandbox runs. Where the kernel has no Landlock a response can read this whole image,
# so it holds Python, the runner and the allowed packages, and must never hold a problem or a secret.
ARG PYTHON_IMAGE=python:3.11-slim
FROM ${PYTHON_IMAGE}

# More packages that responses may import, as pip arguments.
ARG PACKAGES=""
RUN python -m pip install --no-cache-dir --compile --target /opt/packages numpy sortedcontainers ${PACKAGES} \
    && rm -rf /opt/packages/bin
COPY gradebox_runner /opt/runner/gradebox_runner
# The root is read-only at run time, so whatever is not compiled now would be compiled by every check.
RUN python -m compileall -q -j0 -x 'site-packages|/tests?/' \
    /opt/runner "$(python -c 'import os; print(os.path.dirname(os.__file__))')"

USER 65534:65534
WORKDIR /opt/runner
ENTRYPOINT ["python", "-S", "-m", "gradebox_runner.host.relay", "/opt/packages"]
