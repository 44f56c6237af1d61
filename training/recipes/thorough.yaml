extends: broad
