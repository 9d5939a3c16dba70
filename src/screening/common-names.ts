/** Very common names. A match on one is weaker evidence than a match on a rare name of the same length. */
export const COMMON_NAMES = `
  james john robert michael william david richard joseph thomas charles christopher daniel matthew anthony mark paul
  steven andrew george peter martin eric alexander victor mary patricia jennifer linda elizabeth barbara susan jessica
  sarah karen lisa nancy sandra emily michelle laura anna anne emma julia christina catherine christian
  smith johnson williams brown jones miller davis wilson anderson taylor moore jackson white harris clark lewis
  jose juan luis carlos jorge antonio francisco manuel miguel angel pedro jesus javier fernando rafael ricardo roberto
  eduardo alberto alejandro mario sergio enrique andres diego raul ramon oscar hector arturo julio cesar gabriel pablo
  jaime alfredo armando gustavo joao paulo marco maria ana carmen rosa isabel teresa claudia adriana diana gloria marta
  lucia elena carolina guadalupe veronica monica silvia gabriela
  garcia rodriguez martinez hernandez lopez gonzalez perez sanchez ramirez torres flores rivera gomez diaz reyes morales
  cruz ortiz gutierrez chavez ramos ruiz alvarez mendoza vazquez castillo jimenez moreno romero herrera medina aguilar
  castro vargas fernandez guzman mendez munoz salazar rojas soto contreras silva delgado pena rios guerrero sandoval
  ortega nunez dominguez vega espinoza suarez navarro molina santos oliveira souza pereira costa ferreira lima
  muhammad mohammed mohamed ahmed ahmad ali hassan hussein ibrahim mahmoud mustafa abdullah abdallah abdul abd abu omar
  umar khalid said yusuf saleh salim hamid karim rahman aziz amin nasser jamal samir adel reza mehdi abbas ismail khan
  shah nur din allah fatima maryam singh kumar sharma patel devi
  aleksandr sergey vladimir andrey aleksey dmitry mikhail ivan igor nikolay yuri oleg viktor olga natalia irina tatiana
  ivanov petrov smirnov
  wang li zhang liu chen yang huang zhao wu zhou xu sun ma zhu hu guo lin gao luo zheng liang wong chan chang tan wei
  kim lee park pak choi jung jong kang cho yoon jang han yong young chol song hyon nguyen tran
`
  .trim()
  .split(/\s+/);
