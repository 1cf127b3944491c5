# NumPy and SciPy with blasoff. The host needs only NVIDIA's driver and container toolkit.
#
#   tools/package
#   docker build -t blasoff -f tools/packaging/Dockerfile build/packages
#   docker run --gpus all -v "$PWD:/work" blasoff python script.py
FROM python:3.12-slim
ARG CUDA=cu13
COPY *.whl /wheels/
RUN pip install --no-cache-dir "$(echo /wheels/*"$(uname -m)".whl)[$CUDA]" numpy scipy
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /work
ENTRYPOINT ["blasoff", "run", "--"]
