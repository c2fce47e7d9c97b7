{{- /* The first variables of the controller's admission policy, and of the router's. */}}
{{- define "node-shuffler.policyVariables" -}}
# Keys that mutating webhooks set. Overlays patch these three by their position.
{{- range list "allowedLabels" "allowedAnnotations" "allowedTaints" }}
- name: {{ . }}
  expression: {{ get ($.Values.admissionPolicy | default dict) . | default list | toJson | quote }}
{{- end }}
- {name: new, expression: dyn(object)}
- {name: old, expression: dyn(oldObject)}
- {name: newLabels, expression: "variables.new.metadata.?labels.orValue({})"}
- {name: oldLabels, expression: "variables.old.metadata.?labels.orValue({})"}
- {name: newAnnotations, expression: "variables.new.metadata.?annotations.orValue({})"}
- {name: oldAnnotations, expression: "variables.old.metadata.?annotations.orValue({})"}
- {name: newSpec, expression: "variables.new.?spec.orValue({})"}
- {name: oldSpec, expression: "variables.old.?spec.orValue({})"}
- {name: newTaints, expression: "variables.newSpec.?taints.orValue([])"}
- {name: oldTaints, expression: "variables.oldSpec.?taints.orValue([])"}
# What has changed, but for labels, annotations and taints.
- name: fields
  expression: >-
    (variables.new.metadata.filter(key, variables.new.metadata[?key] != variables.old.metadata[?key]) +
    variables.old.metadata.filter(key, !(key in variables.new.metadata)))
    .filter(key, !(key in ['annotations', 'labels', 'generation', 'managedFields', 'resourceVersion']))
    .map(key, 'metadata.' + key) +
    (variables.newSpec.filter(key, variables.newSpec[?key] != variables.oldSpec[?key]) +
    variables.oldSpec.filter(key, !(key in variables.newSpec)))
    .filter(key, key != 'taints').map(key, 'spec.' + key) +
    (variables.new.filter(key, !(key in ['apiVersion', 'kind', 'metadata', 'spec']) && variables.new[?key] != variables.old[?key]) +
    variables.old.filter(key, key != 'spec' && !(key in variables.new)))
{{- end }}
