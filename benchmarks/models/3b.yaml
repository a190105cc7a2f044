model: local:HuggingFaceTB/SmolLM3-3B
dtype: int8
enable_thinking: false
date: 2026-01-01
