# The API and the worker. Responses run in another image: see sandbox-image/Dockerfile.
ARG PYTHON_IMAGE=python:3.12-slim
FROM ${PYTHON_IMAGE}

COPY . /src
RUN python -m pip install --no-cache-dir /src && rm -r /src && install -d -o 65534 -g 65534 /data

USER 65534:65534
ENV GRADEBOX_DATA_DIR=/data
ENTRYPOINT ["gradebox"]
