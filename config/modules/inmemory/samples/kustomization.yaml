resources:
- inmemorycluster.yaml
- inmemoryclustertemplate.yaml
- inmemorymachine.yaml
- inmemorymachinetemplate.yaml
