FROM python:3.12-slim

COPY . /src
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src[postgres,s3]" \
    && rm -r /src \
    && useradd --create-home --uid 1000 pithead \
    && install -d -o pithead /storage

USER pithead
WORKDIR /home/pithead
# Compiled for the processor that builds the image. A worker on another kind compiles again, in its idle time.
RUN pithead warm-up
ENV PITHEAD_LOG_FORMAT=json
ENTRYPOINT ["pithead"]
