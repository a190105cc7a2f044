model: local:HuggingFaceTB/SmolLM2-360M-Instruct
dtype: int8
