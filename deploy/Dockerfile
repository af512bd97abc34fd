# Never built by the project, which has no Docker engine: see compose.yaml.
FROM python:3.12-slim
COPY . /opt/taskwood
RUN pip install --no-cache-dir "/opt/taskwood[postgres]" -r /opt/taskwood/deploy/requirements.txt \
    && useradd --create-home taskwood \
    && install -d -o taskwood /workspace /home/taskwood/data
USER taskwood
WORKDIR /workspace
ENV HOST=0.0.0.0 TASKWOOD_HOME=/home/taskwood/data
CMD ["python", "/opt/taskwood/deploy/worker.py"]
