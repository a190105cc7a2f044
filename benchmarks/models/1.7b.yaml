model: local:HuggingFaceTB/SmolLM2-1.7B-Instruct
dtype: int8
